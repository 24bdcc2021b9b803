"""Faster equivalents of the networks' layers. The networks do not import them."""
