"""Calls to models: `client` retries and falls back, and `litellm_worker` runs litellm."""
