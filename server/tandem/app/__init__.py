"""Settings, and the one place that wires a run together. Both front ends are thin over this."""
