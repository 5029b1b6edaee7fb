"""Replies from models: `client` retries and falls back, and a `worker` process runs litellm."""
