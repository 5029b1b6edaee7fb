"""The commands, apart from `serve` and `demo`."""
