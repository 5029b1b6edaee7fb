"""The Code tool: restricted Python in which the other tools are functions."""
