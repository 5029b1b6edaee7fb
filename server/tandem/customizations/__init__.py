"""Reads what users have written for coding agents: instructions, skills, commands, agents,
Claude Code's rules and hooks, and `.mcp.json`. Nothing here runs anything."""
