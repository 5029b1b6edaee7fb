"""`tandem demo`: the real server, worker and tools, with a scripted model and a tiny editor."""
