"""The wire formats: Chat Completions, Responses and Messages. No I/O, and no litellm."""
