"""Settings: where they come from, how they combine, and where Tandem keeps its files."""
