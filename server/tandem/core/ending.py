"""How a run ends."""

from dataclasses import dataclass
from typing import Any

from .events import Reason


@dataclass(frozen=True)
class Ending:
    reason: Reason
    text: str
    output: Any = None


class Stop(Exception):
    """Ends the run from anywhere inside it. Unless `reason` is "done", it can be resumed."""

    def __init__(self, reason: Reason, text: str) -> None:
        super().__init__(text)
        self.ending = Ending(reason, text)
