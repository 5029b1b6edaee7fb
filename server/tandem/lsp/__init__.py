"""The language server. What `initialize` needs loads at once; `chats` loads on first use."""
