"""The flags of `run` and `chat` that override a setting."""

from argparse import Namespace
from typing import Any

from tandem.config.settings import SettingsSource


def settings_from_flags(args: Namespace) -> list[SettingsSource]:
    """One source for each flag that was given, so that an error names the flag."""
    given: dict[str, dict[str, Any]] = {
        "--model": {"model": args.model},
        "--reasoning": {"reasoning": args.reasoning},
        "--mode": {"mode": args.mode},
        "--verify": {"verify": args.verify},
        "--prove": {"prove": args.prove or None},
        "--attempts": {"attempts": args.attempts},
        "--apply": {"apply": "auto" if args.apply else None},
        "--allow": {"permissions": args.allow and {"allow": args.allow}},
    }
    return [
        SettingsSource(flag, values)
        for flag, values in given.items()
        if None not in values.values()
    ]
