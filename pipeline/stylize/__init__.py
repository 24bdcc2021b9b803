"""Rendering a spec."""
