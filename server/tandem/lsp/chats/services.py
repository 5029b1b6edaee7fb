"""What every conversation in this editor works with."""

from dataclasses import dataclass, field

from tandem.app.engine import Engine

from ..client import Client
from ..documents import Documents
from ..pinned_actions import Board
from .approval_prompts import Prompts
from .workspace_edits import Edits


@dataclass(frozen=True)
class Desk:
    engine: Engine
    client: Client
    documents: Documents
    board: Board
    edits: Edits
    prompts: Prompts
    warned: set[str] = field(default_factory=set[str])
    """A warning that every run would repeat is shown once."""
