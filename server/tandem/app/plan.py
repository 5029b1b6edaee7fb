"""Carrying out the plan that a run in mode `plan` answered with."""

from collections.abc import Sequence
from dataclasses import replace

from tandem.config.settings import SettingsSource
from tandem.errors import Refused
from tandem.journal.chat import Chat, PastRun

from .frontend import RunRequest
from .project import Project

GO_AHEAD = "Go ahead: carry out your plan."


def writing_mode(mode: str) -> str:
    """A user who chose to be read-only everywhere is asked before each change."""
    return {"plan": "auto", "read": "ask"}.get(mode, mode)


def ends_in_plan(run: PastRun | None) -> bool:
    return run is not None and run.done and run.mode == "plan"


async def carrying_out(
    request: RunRequest, chat: Chat, project: Project, settings: Sequence[SettingsSource]
) -> RunRequest:
    """`request`, in a mode that can write, and with the model that the plan was asked of."""
    last = await chat.last_run()
    if not (last and last.settings and ends_in_plan(last)):
        raise Refused("There is no plan to carry out: the chat's last run did not end in one.")
    chosen = {"model"} & set(last.settings["flagged"])
    planned = SettingsSource("the plan", {key: last.settings["values"][key] for key in chosen})
    mode = project.config(settings, request.flags).settings.mode
    writing = SettingsSource("carrying out the plan", {"mode": writing_mode(mode)})
    prompt = f"{GO_AHEAD}\n\n{request.prompt}".strip()
    return replace(request, prompt=prompt, flags=[planned, *request.flags, writing])
