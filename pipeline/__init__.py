"""Spec to plan to pictures to manifest; training; the command line."""
