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
    """Ends the run from anywhere inside it: with an answer if `reason` is "done", else parked."""

    def __init__(self, reason: Reason, text: str) -> None:
        super().__init__(text)
        self.ending = Ending(reason, text)
