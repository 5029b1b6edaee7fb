"""What commands reach without `network`, and how the user reaches a job's server."""
