"""Running a model's tool calls."""
