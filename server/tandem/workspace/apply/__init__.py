"""Applying the stage to the user's buffers and files."""
