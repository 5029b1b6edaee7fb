"""The project as a run sees it: byte-exact text, the view, the stage, merging and applying."""
