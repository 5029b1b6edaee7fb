"""A chat's runs, steps and attempts, for choosing one to go to."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any

from tandem.frozen import Frozen


class RunOutline(Frozen):
    prompt: str
    steps: list[str] = field(default_factory=list[str])
    """Each step's last call, or else what the model said."""


def outline(transcript: Sequence[dict[str, Any]]) -> list[RunOutline]:
    runs: list[RunOutline] = []
    for event in (each for each in transcript if not each.get("parent")):
        if event["type"] == "run_started":
            runs.append(RunOutline(event["prompt"]))
        elif event["type"] == "step_started":
            runs[-1].steps.append("no reply")
        elif event["type"] == "text" and runs[-1].steps:
            runs[-1].steps[-1] = event["text"]
        elif event["type"] == "tool_ended" and runs[-1].steps:
            runs[-1].steps[-1] = f"{event['tool']} {event['title']}"
    return runs


def latest_attempts(transcript: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those of the last run that had any, best first."""
    ended = (each for each in reversed(transcript) if each["type"] == "run_ended")
    return next(
        (each["attempts"] for each in ended if each.get("attempts")), list[dict[str, Any]]()
    )
