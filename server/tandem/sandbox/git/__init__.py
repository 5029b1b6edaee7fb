"""Git in the sandbox: a private copy of its state, silent about what commands may not read."""
