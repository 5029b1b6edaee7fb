"""Going into mode `plan`, and carrying out the plan, among the settings that a user picks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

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


class PickedSettings:
    def __init__(self, origin: str) -> None:
        """`origin` names them in errors."""
        self._origin = origin
        self._values: dict[str, Any] = {}
        self._mode_before_plan: str | None = None

    @property
    def source(self) -> SettingsSource:
        return SettingsSource(self._origin, dict(self._values))

    def pick(self, **values: Any) -> None:
        SettingsSource(self._origin, values).checked()
        if values.get("mode") == "plan" and self._values.get("mode") != "plan":
            self._mode_before_plan = self._values.get("mode")
        self._values |= values

    def leave_plan_mode(self, mode_in_force: Callable[[], str]) -> None:
        """Go back to the mode from before, so that a user who wants to be asked still is."""
        if self._values.get("mode") == "plan":
            del self._values["mode"]
            if self._mode_before_plan:
                self._values["mode"] = self._mode_before_plan
        if (mode := mode_in_force()) != writing_mode(mode):
            self._values["mode"] = writing_mode(mode)
