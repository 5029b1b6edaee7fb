"""The WebFetch and WebSearch tools."""
