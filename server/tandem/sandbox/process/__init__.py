"""Starting a command's process, reading its output, and ending it."""
