"""The editor's open buffers, and what applying needs from an editor."""
