"""Chats and their runs, independent of the front end. Front ends use `ChatSession`."""
