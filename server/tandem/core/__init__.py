"""The agent loop and its parts. Nothing here does I/O: all of that comes in through `ports`."""
