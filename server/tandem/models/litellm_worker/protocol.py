"""What the server and its worker say to each other, pickled over the worker's stdin and stdout."""

from dataclasses import dataclass

from ..failure import Failure
from ..formats.json_values import Json
from ..transport import Post


@dataclass(frozen=True)
class Start:
    job: int
    post: Post


@dataclass(frozen=True)
class End:
    """Nobody waits for this job any more: hang up, if it still runs."""

    job: int


Command = Start | End


@dataclass(frozen=True)
class Accepted:
    """The worker has loaded litellm, and is about to send the request."""


@dataclass(frozen=True)
class Finished:
    """The stream has no more events."""


Report = Accepted | Json | Finished | Failure
"""The worker sends pairs of a job and a report. Finished or a Failure is the job's last."""
