"""Git in the sandbox: a private copy of its state, without what commands may not read."""
