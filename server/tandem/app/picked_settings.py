"""The settings that a user picks in a front end, for the prompts to come."""

from collections.abc import Callable
from typing import Any

from tandem.config.settings import SettingsSource

from .plan import writing_mode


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
        if values.get("mode") == "plan" != self._values.get("mode"):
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
