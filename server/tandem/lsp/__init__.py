"""The language server. What `initialize` needs loads at once; `session` loads on first use."""
