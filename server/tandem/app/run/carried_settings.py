"""Which settings carry over from an unfinished run, so that a read-only run stays read-only."""

from collections.abc import Mapping
from typing import Any

from tandem.config.settings import Settings, SettingsSource
from tandem.journal.chat import PastRun

from ..frontend import RunRequest

_KEPT = {"mode", "model", "reasoning", "limits"}
_STRICTNESS = {"auto": 0, "ask": 1, "read": 2, "plan": 2}
# The setting that causes each ending. The user may have changed it to fix the problem.
_CAUSE_OF = {"error": "model", "overflow": "model", "max_steps": "limits", "budget": "limits"}


def settings_to_record(request: RunRequest, settings: Settings) -> dict[str, Any]:
    """Never a whole dump: other settings can hold secrets."""
    flagged = {key for source in request.flags for key in source.values} & _KEPT
    return {"values": settings.model_dump(include=_KEPT), "flagged": sorted(flagged)}


def is_stricter(mode: str, than: str) -> bool:
    return _STRICTNESS[mode] > _STRICTNESS[than]


def carried_over(request: RunRequest, last: PastRun | None, chosen_mode: str) -> SettingsSource:
    """The settings that carry over. The request's own flags override them.

    Resuming keeps the mode, the model, its reasoning and the limits. A new prompt keeps only those
    of the first three that the run was given explicitly, and follows the user's settings otherwise.
    Neither keeps a mode that is less restricted than the one that the user has chosen now.
    """
    values: Mapping[str, Any] = {}
    if last and last.settings and not last.done and request.keeps != "nothing":
        flagged, cause = set(last.settings["flagged"]), _CAUSE_OF.get(last.reason or "")
        if request.keeps == "settings":
            kept = _KEPT - ({cause} - flagged)
        else:
            kept = flagged - {cause, "limits"}
        if last.mode and is_stricter(chosen_mode, last.mode):
            kept -= {"mode"}
        values = {k: v for k, v in last.settings["values"].items() if k in kept and v is not None}
    return SettingsSource("the unfinished run", values)
