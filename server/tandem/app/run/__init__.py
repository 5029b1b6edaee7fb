"""Putting one run together, and seeing it through."""
