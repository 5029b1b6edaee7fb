"""For many providers litellm turns a stop reason that it does not know into "stop".

It reports the original only in its log, so that is where it is read.
"""

import logging
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar

_reasons = ContextVar[list[str]]("unmapped_reasons")


@contextmanager
def unmapped_reasons() -> Generator[list[str]]:
    """A list that fills with those of the current task's request."""
    reasons: list[str] = []
    _reasons.set(reasons)

    def note(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if _reasons.get(None) is reasons and message.startswith("Unmapped finish_reason '"):
            reasons.append(message.split("'")[1])
        return True

    logger = logging.getLogger("LiteLLM")
    logger.setLevel(min(logger.getEffectiveLevel(), logging.WARNING))
    logger.addFilter(note)
    try:
        yield reasons
    finally:
        logger.removeFilter(note)
