"""What Tandem stores: chats with their steps, stages and applies, in SQLite."""
