"""The apply_patch tool, for models that were trained on that format."""
