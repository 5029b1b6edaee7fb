"""What a sandbox needs whatever its mechanism."""
