"""Applying, discarding, undoing and restoring a chat's edits."""
