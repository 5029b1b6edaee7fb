"""Chats and runs in words, the same in every front end."""
