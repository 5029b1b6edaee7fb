"""What every conversation in this editor works with."""

from dataclasses import dataclass, field

from tandem.app.engine import Engine

from ..client import Client
from ..documents import Documents
from ..pinned_actions import PinnedActions
from .approval_prompts import ApprovalPrompts
from .workspace_edits import WorkspaceEdits


@dataclass(frozen=True)
class EditorServices:
    engine: Engine
    client: Client
    documents: Documents
    pinned: PinnedActions
    edits: WorkspaceEdits
    prompts: ApprovalPrompts
    warned: set[str] = field(default_factory=set[str])
    """A warning that every run would repeat is shown once."""
