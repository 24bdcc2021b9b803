"""The `stylegrid` command."""
