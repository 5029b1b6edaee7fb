"""The built-in middleware: checks and records around a run's requests and calls."""
