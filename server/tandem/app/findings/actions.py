"""What the user does with findings: asks for a review, and has them fixed or dismisses them."""

from dataclasses import replace
from typing import TYPE_CHECKING

from tandem.config.settings import SettingsSource
from tandem.errors import Refused
from tandem.wording import listed

from .tracking import OpenFinding

if TYPE_CHECKING:
    from ..session import ChatSession


async def start_review(chat: "ChatSession", base: str | None) -> None:
    from .change import change_to_review

    change = await change_to_review(await chat.edits.view(), base)
    request = chat.frontend.request(f"Review {change.what}.")
    flags = [*request.flags, SettingsSource("the review", {"mode": "read", "attempts": 1})]
    await chat.start(replace(request, flags=flags, keeps="nothing", review=change))


async def open_findings(chat: "ChatSession", id: int | None = None) -> list[OpenFinding]:
    if id is None and not await chat.findings.ids():
        return []  # so the stage need not be loaded
    return await chat.findings.open(await chat.edits.latest_view(), id)


async def start_fix(chat: "ChatSession", id: int | None) -> None:
    """The findings' own words go with the prompt, and not in it: they are not the user's."""
    if not (found := sorted(await open_findings(chat, id), key=lambda each: each.id)):
        raise Refused("This chat has no open finding.")
    places = listed([f"{each.id} ({each.path}:{each.line})" for each in found], len(found))
    prompt = f"Fix finding {places}." if len(found) == 1 else f"Fix the findings {places}."
    await chat.start(replace(chat.frontend.request(prompt), keeps="nothing"))
    if len(found) == 1:  # of several, the model may skip some, so only their lines tell
        await chat.findings.hand_to_latest_run([found[0].id])
