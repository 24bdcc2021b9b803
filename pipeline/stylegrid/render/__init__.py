"""From pixels to pixels. Nothing here knows of files or Ray."""
