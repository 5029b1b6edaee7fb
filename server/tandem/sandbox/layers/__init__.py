"""The view as a stack of folders, and a command's writes as one more on top."""
