"""Talking to one MCP server through the official SDK, which is slow to import."""
