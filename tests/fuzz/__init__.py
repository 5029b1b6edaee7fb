"""Random three-way merges, checked against `git merge-file`. Run with `make fuzz`."""
