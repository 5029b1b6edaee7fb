"""The `hooks` of a Claude Code settings file."""

import re
import shlex

from pydantic import BaseModel, Field

from tandem.policy.hooks.hook import Hook

from ..tool_names import claude_names
from .rules import Translator, Untranslatable

_PROJECT_VARIABLE = "${CLAUDE_PROJECT_DIR}"


class Handler(BaseModel, defer_build=True):
    type: str = "command"
    command: str = ""
    args: list[str] | None = None
    timeout: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    condition: str = Field(default="", alias="if")
    in_background: bool = Field(default=False, alias="async")
    wakes: bool = Field(default=False, alias="asyncRewake")
    shell: str = "bash"


class Group(BaseModel, defer_build=True):
    matcher: str | None = None
    hooks: list[Handler]


def translate(event: str, matcher: str, handler: Handler, rules: Translator) -> Hook:
    """Raises `Untranslatable`."""
    if handler.type != "command" or not handler.command.strip():
        raise Untranslatable("Tandem runs only hooks that are commands")
    if handler.in_background or handler.wakes:
        raise Untranslatable("Tandem runs no hook in the background")
    if handler.shell != "bash" and handler.args is None:
        raise Untranslatable("Tandem runs hooks only in bash")
    about_a_call = event.endswith("ToolUse")
    if handler.condition and not about_a_call:
        raise Untranslatable("`if` never holds for this event")
    pattern = _regex(matcher) if about_a_call else ""
    if event == "SessionStart" and not re.fullmatch(_regex(matcher) or ".*", "startup"):
        raise Untranslatable("Tandem runs it only for `startup`, a chat's first prompt")
    return Hook(
        event,
        _shell_line(handler),
        pattern,
        handler.timeout or (30 if event == "UserPromptSubmit" else 600),
        from_claude=True,
        tool_names=claude_names(pattern),
        only_if=tuple(rules.restricting(handler.condition)) if handler.condition else (),
    )


def _regex(matcher: str) -> str:
    """For the whole name. Claude Code takes a list of names, or an expression for any part."""
    if matcher.strip() in ("", "*"):
        return ""
    if re.fullmatch(r"[\w ,|-]+", matcher):
        return "|".join(re.findall(r"[\w-]+", matcher))
    try:
        return re.compile(f".*(?:{matcher}).*").pattern
    except (re.error, OverflowError, RecursionError) as error:
        raise Untranslatable(f"its matcher is not a regular expression: {error}") from error


def _shell_line(handler: Handler) -> str:
    if handler.args is None:
        return handler.command
    return " ".join(map(_word, (handler.command, *handler.args)))


def _word(text: str) -> str:
    """Quoted for the shell, which is left to fill in only the project's folder."""
    pieces = [piece and shlex.quote(piece) for piece in text.split(_PROJECT_VARIABLE)]
    return f'"{_PROJECT_VARIABLE}"'.join(pieces) or "''"
