"""What Tandem stores: chats with their steps, stages and decisions, in SQLite."""
