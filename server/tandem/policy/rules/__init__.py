"""Permission rules: their syntax, and what they match."""
