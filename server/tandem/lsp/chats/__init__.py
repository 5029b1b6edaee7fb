"""The part of the server that runs chats. It loads when the first command needs it."""
