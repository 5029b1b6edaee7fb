"""The process that runs litellm, which is too slow to import and too large to keep around."""
