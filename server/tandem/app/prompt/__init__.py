"""What the model is told before the user's prompt."""
