"""What the server and its worker say to each other, pickled over the worker's stdin and stdout."""

from tandem.frozen import Frozen

from ..failure import Failure
from ..formats.json_values import Json
from ..transport import Post


class Start(Frozen):
    job: int
    post: Post


class End(Frozen):
    """Nobody waits for this job any more: hang up, if it still runs."""

    job: int


Command = Start | End


class Accepted(Frozen):
    """The worker has loaded litellm, and is about to send the request."""


class Finished(Frozen):
    """The stream has no more events."""


Report = Accepted | Json | Finished | Failure
"""The worker sends pairs of a job and a report. Finished or a Failure is the job's last."""
