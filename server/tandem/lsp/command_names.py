"""The commands, and the requests beyond standard LSP."""

COMMANDS = (
    "run",
    "ask",
    "send",
    "proceed",
    "steer",
    "answer",
    "pause",
    "resume",
    "cancel",
    "stop",
    "approve",
    "deny",
    "new",
    "show",
    "diff",
    "status",
    "apply",
    "discard",
    "undo",
    "restore",
    "rewind",
    "resolve",
)
"""Each is `tandem.NAME`."""

REQUESTS = (
    "chats",
    "transcript",
    "changes",
    "providers",
    "models",
    "contents",
    "settings",
    "commands",
    "jobs",
    "output",
)
"""Each is `tandem/NAME`."""
