"""Repairs malformed tool calls, so that the history stays valid."""

import json
import re
from collections.abc import Container, Iterable
from typing import Any, cast

from tandem.frozen import Frozen
from tandem.wording import well_formed
from tandem_tools.contract import Json

from ..messages import Call

_VALID_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)
_INVALID_IN_NAME = re.compile(r"[^\w-]", re.ASCII)


class RepairedCall(Frozen):
    call: Call
    """Fit for the history, whatever the model sent."""
    arguments: Json
    fault: str | None = None
    """Why it cannot run."""


def repair_calls(calls: Iterable[Call], used_ids: Container[str]) -> list[RepairedCall]:
    repaired: list[RepairedCall] = []
    taken: set[str] = set()
    for call in calls:
        call_id, serial = call.id, len(taken)
        while not _VALID_ID.fullmatch(call_id) or call_id in used_ids or call_id in taken:
            serial += 1
            call_id = f"call{serial:05}"  # nine letters and digits, as the strictest provider wants
        taken.add(call_id)
        tool = _INVALID_IN_NAME.sub("_", call.tool.strip())[:64] or "unnamed"
        text, arguments, fault = _repair_arguments(call.arguments)
        repaired.append(RepairedCall(Call(call_id, tool, text), arguments, fault))
    return repaired


def _repair_arguments(raw: str) -> tuple[str, Json, str | None]:
    try:
        value = _decode(raw)
        if isinstance(value, str):  # encoded twice
            value = _decode(value)
        text = well_formed(json.dumps(value, ensure_ascii=False, allow_nan=False))
    except (ValueError, RecursionError) as error:
        return "{}", {}, f"The arguments are not valid JSON ({error}). Send the call again."
    if not isinstance(value, dict):
        return "{}", {}, "The arguments must be a JSON object. Send the call again."
    return text, cast(Json, json.loads(text)), None


def _decode(text: str) -> Any:
    value = json.loads(text, strict=False) if text.strip() else None
    return {} if value is None else value
