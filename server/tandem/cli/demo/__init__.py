"""`tandem demo`: the real server and tools, with a scripted model and a tiny editor."""
