"""Reading and replacing files on disk."""
