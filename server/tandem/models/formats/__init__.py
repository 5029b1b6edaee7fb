"""The two wire formats, chat completions and Anthropic's Messages API. No I/O, no litellm."""
