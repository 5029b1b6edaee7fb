"""Hooks: the user's own commands and functions that can stop a call."""
