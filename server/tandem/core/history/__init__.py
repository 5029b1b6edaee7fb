"""A run's messages, and which lines of which files they hold."""
