"""What a call does and to which files, for front ends that show an icon or follow along."""

from collections.abc import Sequence

from tandem_tools.contract import Connects, Effect, Nests, Reads, Runs, Writes

from ..events import CallKind


def kind_of(effects: Sequence[Effect]) -> CallKind:
    kinds: dict[type, CallKind] = {
        Nests: "other",
        Runs: "execute",
        Writes: "edit",
        Connects: "fetch",
        Reads: "read",
    }
    found = {type(effect) for effect in effects}
    for effect, kind in kinds.items():
        if effect in found:
            return kind
    return "other"


def paths_of(effects: Sequence[Effect]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(e.path) for e in effects if isinstance(e, Reads | Writes)))
