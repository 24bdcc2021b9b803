"""Bytes and images, in and out."""
