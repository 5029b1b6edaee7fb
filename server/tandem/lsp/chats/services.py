"""What every chat in this editor works with."""

from dataclasses import field

from tandem.app.engine import Engine
from tandem.frozen import Frozen

from ..client import Client
from ..diagnostics_and_actions import PinnedActions
from ..documents import Documents
from .workspace_edits import WorkspaceEdits


class EditorServices(Frozen):
    engine: Engine
    client: Client
    documents: Documents
    pinned: PinnedActions
    edits: WorkspaceEdits
    warned: set[str] = field(default_factory=set[str])
    """A warning that every run would repeat is shown once."""
