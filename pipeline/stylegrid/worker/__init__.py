"""From tasks to files and rows."""
