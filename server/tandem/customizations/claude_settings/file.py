"""One settings file of Claude Code: what it says, in Tandem's terms, and what cannot be said."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from tandem.errors import ConfigError
from tandem.policy.hooks.hook import EVENTS, Hook
from tandem.policy.rules.syntax import Rule, Rules
from tandem.wording import counted, listed

from ..findings import Finding
from ..json_file import json_object
from ..tool_names import has_counterpart
from .hooks import Group, translate
from .rules import Translator, Untranslatable


class _Permissions(BaseModel, extra="allow", defer_build=True):
    allow: list[str] | None = None
    ask: list[str] | None = None
    deny: list[str] | None = None


class _Contents(BaseModel, extra="allow", defer_build=True):
    permissions: _Permissions | None = None
    hooks: dict[str, Any] | None = None
    hooks_are_off: bool = Field(default=False, alias="disableAllHooks")
    disabled_servers: list[str] = Field(default=[], alias="disabledMcpjsonServers")


class ClaudeFile:
    def __init__(self, path: Path, data: bytes, anchor: Path | None) -> None:
        """`anchor` is where `/path` starts, if not in the project. Raises `ConfigError`."""
        try:
            self._contents = _Contents.model_validate(json_object(path, data))
        except ValidationError as error:
            raise ConfigError(f"{path}: {_first_fault(error)}") from None
        self.path, self.data = path, data
        self._permissions = self._contents.permissions or _Permissions()
        self._translator = Translator(str(path), anchor)
        self.findings: list[Finding] = []
        ignored = [*(self._contents.model_extra or ())]
        ignored += [f"permissions.{key}" for key in self._permissions.model_extra or ()]
        if ignored := [key for key in ignored if key != "$schema"]:
            self._note(f"settings that Tandem does not act on: {listed(ignored)}")

    @property
    def hooks_are_off(self) -> bool:
        return self._contents.hooks_are_off

    @property
    def disabled_servers(self) -> list[str]:
        return self._contents.disabled_servers

    @property
    def loosens(self) -> bool:
        """Whether it has allow rules or hooks."""
        return bool(self._permissions.allow or self._contents.hooks)

    def take_restrictions(self) -> Rules:
        written, translator = self._permissions, self._translator
        for text in (*(written.deny or ()), *(written.ask or ())):
            if "(" not in text and not has_counterpart(text.strip().removesuffix(":*")):
                self._note(f"the rule {text} names no tool of Tandem's own")
        return Rules(
            deny=self._rules("deny", written.deny or [], translator.denying),
            ask=self._rules("ask", written.ask or [], translator.restricting),
        )

    @cached_property
    def hooks(self) -> list[Hook]:
        return [hook for hook in self._translated_hooks if isinstance(hook, Hook)]

    def take_all(self, *, hooks_are_off: bool) -> tuple[Rules, list[Hook]]:
        """Its allow rules and hooks, which are then reported as in force."""
        allow = self._rules("allow", self._permissions.allow or [], self._translator.allowing)
        if hooks_are_off:
            if self._contents.hooks:
                self._note("its hooks are not in force, since disableAllHooks is set")
            return Rules(allow=allow), []
        self.findings += [each for each in self._translated_hooks if isinstance(each, Finding)]
        if self.hooks:
            self.findings.append(Finding("used", self.path, counted(len(self.hooks), "hook")))
        return Rules(allow=allow), self.hooks

    def withhold(self, why: str) -> None:
        """Its allow rules and hooks are not in force."""
        allow, hooks = self._permissions.allow or [], self._contents.hooks or {}
        parts = [counted(len(allow), "allow rule")] if allow else []
        parts += [f"hooks for {listed([*hooks])}"] if hooks else []
        if parts:
            self._note(f"not in force {why}: {'; '.join(parts)}")

    @cached_property
    def _translated_hooks(self) -> list[Hook | Finding]:
        events = (self._contents.hooks or {}).items()
        found = [
            each
            for event, groups in events
            if event in EVENTS
            for each in self._hooks_for(event, groups)
        ]
        if others := [event for event, _ in events if event not in EVENTS]:
            why = f"hooks for events that Tandem does not have: {listed(others, 50)}"
            found.append(Finding("unused", self.path, why))
        return found

    def _hooks_for(self, event: str, written: object) -> Iterator[Hook | Finding]:
        status = "problem" if event == "PreToolUse" else "unused"
        try:
            groups = TypeAdapter(list[Group]).validate_python(written)
        except ValidationError as error:
            yield Finding(
                status, self.path, f"hooks.{event} is not in force: {_first_fault(error)}"
            )
            return
        for matcher, handler in ((one.matcher, each) for one in groups for each in one.hooks):
            try:
                yield translate(event, matcher or "", handler, self._translator)
            except Untranslatable as error:
                guards = event == "PreToolUse" and not handler.in_background
                status = "problem" if guards else "unused"
                what = f"`{handler.command[:80]}`" if handler.command else f"of type {handler.type}"
                yield Finding(
                    status, self.path, f"the {event} hook {what} is not in force: {error}"
                )

    def _rules(
        self, kind: str, texts: list[str], translated: Callable[[str], list[Rule]]
    ) -> tuple[Rule, ...]:
        rules: list[Rule] = []
        failed = 0
        for text in texts:
            try:
                rules += translated(text)
            except Untranslatable as error:
                failed += 1
                why = f"the {kind} rule {text[:200]} is not in force: {error}"
                self._note(why, is_guard=kind != "allow")
        if len(texts) > failed:
            in_force = counted(len(texts) - failed, f"{kind} rule")
            self.findings.append(Finding("used", self.path, in_force))
        return tuple(dict.fromkeys(rules))

    def _note(self, text: str, *, is_guard: bool = False) -> None:
        """The user counts on a guard, so one that is not in force is a warning in each run."""
        self.findings.append(Finding("problem" if is_guard else "unused", self.path, text))


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    message = "Input should be an object" if fault["type"] == "model_type" else fault["msg"]
    return ": ".join(filter(None, [".".join(map(str, fault["loc"])), message]))
