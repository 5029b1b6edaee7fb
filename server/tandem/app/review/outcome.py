"""What came of a decision, in words."""

from collections.abc import Iterable
from pathlib import Path

from tandem.wording import listed
from tandem.workspace.apply.apply import Applied
from tandem.workspace.view import ProjectView

from ..events import Action, Decided
from ..present.status_lines import conflict_in

PAST_TENSE = {"apply": "Applied", "discard": "Discarded", "undo": "Undid", "restore": "Restored"}
_MOST_NAMED = 5


def describe(
    action: Action,
    result: Applied,
    view: ProjectView,
    *,
    unsaved: Iterable[Path] = (),
    note: str = "",
    what: str = "the edits to",
) -> Decided:
    def names(paths: Iterable[Path]) -> list[str]:
        return sorted({view.name_of(path) for path in paths})

    files, conflicts = names(change.path for change in result.done), names(result.conflicts)
    refused = {view.name_of(path): why for path, why in result.refused.items()}
    ok = not conflicts and not refused
    parts = [f"{PAST_TENSE[action]} {what} {listed(files, _MOST_NAMED)}."] if files else []
    if conflicts:
        parts.append(conflict_in(conflicts))
    parts += [f"Not changed: {name} ({why})." for name, why in refused.items()][:_MOST_NAMED]
    if not ok and action == "apply":
        parts.append("The rest stays staged." if files else "The edits stay staged.")
    text = " ".join(filter(None, [*parts, note])) or "There was nothing to change."
    return Decided(action, ok, text, files, conflicts, refused, names(unsaved))
