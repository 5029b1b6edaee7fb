"""Claude Code's settings files, as Tandem's rules and hooks."""
