"""Instructions, skills and agents as the model is told them, within a limit on their size."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tandem.customizations.agents import Agent
from tandem.customizations.files import short_name
from tandem.customizations.instructions import Section
from tandem.customizations.prompts import Prompt
from tandem.wording import listed, one_line

MOST_BYTES = 128_000
LEAST_BYTES = 32_000
"""The limit in a small window."""
LISTING_BYTES = 40_000

MayRead = Callable[[Path], bool]
Warn = Callable[[str], None]


def instruction_bytes(context_window: int | None) -> int:
    """About a quarter of the window."""
    return min(MOST_BYTES, max(LEAST_BYTES, context_window or MOST_BYTES))


def instruction_texts(sections: Sequence[Section], root: Path, room: int, warn: Warn) -> list[str]:
    """Each under its heading. If they do not fit in `room` bytes, the longest are cut."""
    encoded = [section.text.encode() for section in sections]
    most = _fair_share([*map(len, encoded)], room)
    texts: list[str] = []
    cut: list[str] = []
    for section, data in zip(sections, encoded, strict=True):
        name, text = one_line(short_name(section.path, root)), section.text
        if len(data) > most:
            text = data[:most].decode(errors="ignore")
            line = text.count("\n") + 1
            text += f"\n[Cut in line {line}. Read the file for the rest.]"
            cut.append(f"{name} from line {line}")
        texts.append(f"# Instructions in {name} ({section.scope})\n{text}")
    if cut:
        warn(f"Instructions are limited to {room:,} bytes, so the model lacks {listed(cut)}.")
    return texts


def listing(named: Mapping[str, Prompt] | Mapping[str, Agent], kind: str, warn: Warn) -> str:
    """A line for each. If they are too long together, the longest descriptions are cut."""
    descriptions = {name: each.description for name, each in named.items()}
    room = max(LISTING_BYTES - sum(len(name) + 5 for name in descriptions), 0)
    most = _fair_share([*map(len, descriptions.values())], room)
    if any(len(text) > most for text in descriptions.values()):
        warn(f"With {len(descriptions)} {kind}, each description is cut to {most} characters.")
    return "\n".join(f"- {one_line(name)}: {text[:most]}" for name, text in descriptions.items())


def _fair_share(sizes: Sequence[int], room: int) -> int:
    """The largest limit for each under which all fit in `room`."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - done)):
            return share
        room -= size
    return max(sizes, default=0)
