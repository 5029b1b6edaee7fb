"""`tandem models`: what the present keys reach."""

from argparse import Namespace
from dataclasses import asdict

from tandem.app.engine import Engine
from tandem.app.project import Project
from tandem.models.listing import ListedModel
from tandem.models.providers import NO_MODEL

from ..terminal.output import print_json, printable, say

_HEADINGS = ("MODEL", "WINDOW", "$ IN", "$ OUT", "")


async def models(engine: Engine, project: Project, args: Namespace) -> int:
    found = await engine.models(project.config().settings)
    if not found:
        say(NO_MODEL)
    elif args.json:
        for model in found:
            print_json(asdict(model))
    else:
        rows = [_HEADINGS, *map(_row, found)]
        width = max(len(row[0]) for row in rows)
        for name, window, input_price, output_price, notes in rows:
            line = f"{name:<{width}}  {window:>10}  {input_price:>7}  {output_price:>7}  {notes}"
            print(printable(line.rstrip()))
        say("Windows are in tokens, and prices for a million tokens, as litellm lists them.")
    return 0


def _row(model: ListedModel) -> tuple[str, str, str, str, str]:
    notes = {"reasons": model.reasoning, "sees images": model.images, "in use": model.current}
    return (
        model.name,
        f"{model.window:,}" if model.window else "?",
        _price(model.input_price),
        _price(model.output_price),
        ", ".join(note for note, holds in notes.items() if holds),
    )


def _price(dollars: float | None) -> str:
    return "?" if dollars is None else f"{dollars:.2f}"
