"""The commands, and the requests beyond standard LSP."""

COMMANDS = (
    "run",
    "ask",
    "send",
    "steer",
    "answer",
    "pause",
    "resume",
    "cancel",
    "approve",
    "deny",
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
)
"""Each is `tandem/NAME`."""
