"""Jupyter notebooks, which the model reads and edits as cells."""
