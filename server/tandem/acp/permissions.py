"""Approvals and the review as permission requests, and questions as forms."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acp import schema

from tandem.app.changes import FileChange
from tandem.app.events import ApprovalRequested, Requested
from tandem.app.present.markdown import fenced
from tandem.app.session import APPLY, KEEP
from tandem.core.events import Asked
from tandem.wording import one_line

from .tool_calls import diff
from .updates import content

CARRY_OUT = "Carry it out"
PLAN_FIELDS: dict[str, Any] = {"title": "Carry out the plan?", "kind": "switch_mode"}


def options_for(request: Requested) -> list[schema.PermissionOption]:
    """Each option's id is its choice."""
    if not isinstance(request, ApprovalRequested):
        return [_option(APPLY, "allow_once"), _option(KEEP, "reject_once")]
    no, *others = request.choices
    # "Always allow" and "Trust" are remembered, and a client must not pick them as a plain yes.
    yes = [_option(c, "allow_once" if c == "Allow once" else "allow_always") for c in others]
    return [*yes, _option(no, "reject_once")]


def plan_options() -> list[schema.PermissionOption]:
    return [_option(CARRY_OUT, "allow_once"), _option("Keep planning", "reject_once")]


def approval_fields(request: ApprovalRequested) -> dict[str, Any]:
    blocks = [fenced(request.detail), request.diff and fenced(request.diff, "diff")]
    return {
        "title": request.message,
        "kind": request.kind,
        "content": [content(block) for block in blocks if block],
        "locations": [schema.ToolCallLocation(path=path) for path in request.paths],
    }


def review_fields(
    request: Requested, changes: Sequence[FileChange], on_disk: Sequence[Path]
) -> dict[str, Any]:
    """`on_disk` are the files whose bytes the protocol cannot carry."""
    notes = [one_line(note) for change in changes if (note := _beyond_a_diff(change, on_disk))]
    diffs = [
        diff(change.path, None if change.kind == "created" else change.old, change.new)
        for change in changes
        if change.old is not None and change.new is not None
    ]
    text = (
        [content("Done on disk, not in the editor:\n" + fenced("\n".join(notes)))] if notes else []
    )
    return {
        "title": request.message,
        "kind": "edit",
        "content": [*text, *diffs],
        "locations": [schema.ToolCallLocation(path=str(change.path)) for change in changes],
    }


def question_form(session_id: str, asked: Asked) -> schema.ElicitationFormSessionMode:
    field, fields = schema.ElicitationStringPropertySchema, dict[str, Any]()
    if asked.options:
        fields["choice"] = field(type="string", title="Your choice", enum=[*asked.options])
    fields["answer"] = field(type="string", title="In your words" if fields else "Your answer")
    form = schema.ElicitationSchema(type="object", properties=fields)
    return schema.ElicitationFormSessionMode(session_id=session_id, requested_schema=form)


def _beyond_a_diff(change: FileChange, on_disk: Sequence[Path]) -> str:
    if change.kind == "deleted":
        return f"delete {change.name}"
    if change.kind == "moved":
        return f"move {change.source} to {change.name}"
    if change.old == change.new and change.old is not None and change.kind == "modified":
        return f"change the mode or line ends of {change.name}"
    return f"write {change.name}, which is not plain UTF-8 text" if change.path in on_disk else ""


def _option(choice: str, kind: Any) -> schema.PermissionOption:
    return schema.PermissionOption(option_id=choice, name=choice, kind=kind)
