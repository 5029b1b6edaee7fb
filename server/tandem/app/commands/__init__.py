"""The commands on a chat, which every front end offers in the same words."""
