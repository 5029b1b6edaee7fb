"""Getting a reply from the model, and making sense of it."""
