"""The editor's commands and requests. Each turns its arguments into a call to a `ChatSession`."""

from .approvals import ApprovalCommands
from .chats import ChatCommands
from .jobs import JobCommands
from .pickers import PickerCommands
from .review import ReviewCommands
from .runs import RunCommands


class Commands(
    RunCommands, ApprovalCommands, ReviewCommands, ChatCommands, JobCommands, PickerCommands
):
    """All of them, by name."""
