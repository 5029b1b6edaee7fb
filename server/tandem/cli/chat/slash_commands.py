"""The `/commands` of the terminal chat. Any other line goes to the chat."""

import shlex
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, get_args

from tandem.app.present.outline import RunOutline, latest_attempts, outline
from tandem.app.present.status_lines import attempt_line, brief
from tandem.config.settings import Settings
from tandem.errors import ConfigError, Refused
from tandem.frozen import Frozen

from .conversation import Conversation

_LISTED = 9
_KEYS = (
    "Enter sends, and steers a run that is going. Ctrl+J or Alt+Enter starts a new line. Esc stops "
    "the run and keeps its edits. Ctrl+G opens $EDITOR. Up and Ctrl+R recall what you sent. Tab "
    "completes @files. An @image, or a dropped one, is attached."
)


class _Command(Frozen):
    usage: str
    about: str
    perform: Callable[[str], Awaitable[object]]
    """Gets what follows its name."""


class SlashCommands:
    def __init__(
        self, chat: Conversation, leave: Callable[[], None], offer_draft: Callable[[str], None]
    ) -> None:
        self._chat, self._leave, self._offer_draft = chat, leave, offer_draft
        self._note = chat.transcript.note
        self._ranked: list[dict[str, Any]] = []
        """The attempts that were last listed, so that one leads to the others."""
        self._commands = {
            "diff": _Command("[FILE…]", "Show the staged edits", self._diff),
            "review": _Command("", "Take or drop them by file and hunk", self._review),
            "apply": _Command("[FILE…]", "Take them", self._apply),
            "discard": _Command("[FILE…]", "Drop them", self._discard),
            "undo": _Command("[FILE…]", "Take back the last apply", self._undo),
            "restore": _Command("", "Stage again what was dropped or undone", self._restore),
            "rewind": _Command("[RUN [STEP]]", "Go back, in a new chat", self._rewind),
            "attempts": _Command(
                "[N [PROMPT]]", "Let N attempts compete, or see the last ones", self._attempts
            ),
            "plan": _Command("[PROMPT]", "Plan first, and change nothing", self._plan),
            "model": _Command("[NAME]", "Choose the model", self._model),
            "reasoning": _Command("[LEVEL]", "Choose how hard it thinks", self._reasoning),
            "mode": _Command("[MODE]", "Choose what needs your yes", self._mode),
            "jobs": _Command("[ID | stop ID]", "List, read or stop background jobs", self._jobs),
            "chats": _Command("[ID]", "Go to another chat", self._chats),
            "new": _Command("", "Start a new chat", lambda _: chat.open(None)),
            "help": _Command("", "List the commands and keys", self._help),
            "quit": _Command("", "Leave. Staged edits stay", self._quit),
        }

    async def perform(self, line: str) -> bool:
        """False if the line is not one of these commands."""
        name, *rest = line.split(maxsplit=1)
        command = self._commands.get(name[1:]) if name.startswith("/") else None
        if command is None:
            return False
        if rest and not command.usage:
            raise ConfigError(f"{name} takes no arguments.")
        await command.perform("".join(rest).strip())
        return True

    async def descriptions(self) -> dict[str, str]:
        """These commands, then the user's own."""
        found = {name: each.about for name, each in self._commands.items()}
        for each in self._chat.project.commands():
            found.setdefault(each.name, brief(each.description))
        return found

    async def arguments(self, name: str) -> Sequence[str]:
        stage = self._chat.session.stage
        match name:
            case "diff" | "apply" | "discard":
                return sorted(stage.files.values())
            case "undo":
                return sorted(stage.undoable.values())
            case "model":
                return [each.name for each in await self._chat.engine.models(self._chat.settings())]
            case "mode" | "reasoning":
                return get_args(Settings.model_fields[name].annotation)
            case _:
                return ()

    async def _diff(self, words: str) -> None:
        await self._chat.review.show_diff(await self._files(words))

    async def _review(self, words: str) -> None:
        self._chat.close_review()
        await self._chat.review.go_through()

    async def _apply(self, words: str) -> None:
        await self._chat.session.apply(await self._files(words))

    async def _discard(self, words: str) -> None:
        await self._chat.session.discard(await self._files(words))

    async def _undo(self, words: str) -> None:
        await self._chat.session.undo(await self._files(words))

    async def _restore(self, words: str) -> None:
        await self._chat.session.restore()

    async def _rewind(self, words: str) -> None:
        chat, numbers = self._chat, words.split()
        if len(numbers) > 2 or not all(map(str.isdecimal, numbers)):
            raise ConfigError("/rewind takes a run's number, and perhaps a step's: /rewind 2 5")
        if chat.session.state != "idle":
            raise Refused("A run is going. Esc stops it.")
        runs = outline(await chat.session.transcript())
        moment = [*map(int, numbers)] or await self._choose_moment(runs)
        if moment:
            rewound = await chat.session.rewind(*moment)
            await chat.open(rewound.chat)
            self._note(rewound.text, "")
            if len(moment) == 1:
                self._offer_draft(runs[moment[0] - 1].prompt)

    async def _choose_moment(self, runs: Sequence[RunOutline]) -> list[int]:
        if not runs:
            raise Refused("This chat has no run yet.")
        latest, menus = list(enumerate(runs, 1))[::-1][:_LISTED], self._chat.menus
        index = await menus.browse(
            "Go back to", [f"Run {n}: {brief(r.prompt, 50)}" for n, r in latest]
        )
        if index is None:
            return []
        number, run = latest[index]
        steps = list(enumerate(run.steps, 1))[-_LISTED:]
        choices = ["Before it", *(f"After step {n}: {brief(done, 44)}" for n, done in steps)]
        index = await menus.browse(f"Run {number}", choices, "/rewind RUN STEP reaches any step.")
        return [] if index is None else [number, steps[index - 1][0]] if index else [number]

    async def _attempts(self, words: str) -> None:
        count, *prompt = words.split(maxsplit=1) or [""]
        if not count:
            await self._choose_attempt()
        elif not count.isdecimal():
            raise ConfigError("/attempts takes a number, and perhaps a prompt: /attempts 3 fix it")
        elif prompt:
            await self._chat.send(prompt[0], attempts=int(count))
        else:
            await self._chat.pick(attempts=int(count))

    async def _choose_attempt(self) -> None:
        session = self._chat.session
        if session.id not in [each["chat"] for each in self._ranked[1:]]:
            self._ranked = latest_attempts(await session.transcript())
        if not (ranked := self._ranked):
            raise Refused("This chat has had no attempts. To start three: /attempts 3 PROMPT")
        choices = [f"Attempt {attempt_line(each)}" for each in ranked]
        if (index := await self._chat.menus.browse("Open one, best first", choices)) is not None:
            await self._chat.open(ranked[index]["chat"])

    async def _plan(self, prompt: str) -> None:
        if self._chat.session.state != "idle":
            raise Refused("A run is going. Esc stops it.")
        await self._chat.pick(mode="plan")
        if prompt:
            await self._chat.send(prompt)

    async def _model(self, name: str) -> None:
        await self._set("model", name, "`/model ` and Tab lists them all.")

    async def _reasoning(self, level: str) -> None:
        await self._set("reasoning", level)

    async def _mode(self, mode: str) -> None:
        await self._set("mode", mode)

    async def _set(self, setting: str, value: str, hint: str = "") -> None:
        if not value:
            current = getattr(self._chat.settings(), setting)
            others = [each for each in await self.arguments(setting) if each != current]
            values = [*filter(None, [current]), *others][:_LISTED]
            if not values:
                raise Refused("No key is set, so no model is known. `tandem doctor` says more.")
            choices = [f"{each} (now)" if each == current else each for each in values]
            if (index := await self._chat.menus.browse(f"The {setting}", choices, hint)) is None:
                return
            value = values[index]
        await self._chat.pick(**{setting: value})
        if self._chat.session.state != "idle":
            self._note("That takes effect with the next run.")

    async def _jobs(self, words: str) -> None:
        session = self._chat.session
        match words.split():
            case []:
                states = {True: "running", False: "ended"}
                lines = [f"{j.job}  {states[j.running]}  {brief(j.command)}" for j in session.jobs]
                self._note("\n".join(lines) or "This chat has no jobs.", "")
            case ["stop", job]:
                await session.stop_job(job)
            case [job]:
                self._note(await session.job_output(job) or "It has printed nothing.", "")
            case _:
                raise ConfigError("/jobs takes a job's id, or `stop` and an id.")

    async def _chats(self, chat: str) -> None:
        if not chat:
            latest = await self._chat.engine.summaries(self._chat.project.root, _LISTED)
            if not latest:
                raise Refused("This project has no chat yet.")
            choices = [
                time.strftime("%b %d %H:%M  ", time.localtime(each.updated))
                + brief(each.title)
                + (f" ({each.staged} staged)" if each.staged else "")
                for each in latest
            ]
            hint = "`tandem chats` lists them all."
            if (index := await self._chat.menus.browse("Go to", choices, hint)) is None:
                return
            chat = latest[index].chat
        await self._chat.open(chat)

    async def _help(self, words: str) -> None:
        text, lines = self._chat.renderer.text, list[str]()
        for name, about in (await self.descriptions()).items():
            usage = self._commands[name].usage if name in self._commands else ""
            lines += text(about or "…", prefix=brief(f"/{name} {usage}", 23).ljust(24))
        self._chat.transcript.paragraph(lines)
        self._note(_KEYS)

    async def _quit(self, words: str) -> None:
        self._leave()

    async def _files(self, words: str) -> list[str] | None:
        """A name is relative to the user's folder if the chat has such a file, else to the root."""
        try:
            names = [word.removeprefix("@") for word in shlex.split(words)]
        except ValueError as error:
            raise ConfigError(f"{words}: {error}") from error
        known = await self._chat.session.edits.decided_or_staged_paths()
        return [str(here) if (here := Path.cwd() / n) in known else n for n in names] or None
