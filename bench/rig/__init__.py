"""What the benchmarks share: a model, an editor, projects and the rows of the report."""
