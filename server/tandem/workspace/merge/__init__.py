"""Comparing and merging versions of files."""
