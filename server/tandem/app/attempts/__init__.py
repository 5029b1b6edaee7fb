"""Several chats work on one prompt side by side, and the tests pick the best."""
