"""Commands, skills and agents in a run. What their files run or read passes the gate."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from tandem.customizations.agents import Agent
from tandem.customizations.markdown import mentions
from tandem.customizations.prompts import Prompt
from tandem_tools.contract import Call, Role, Tool, ToolError, View, clip
from tandem_tools.delegate import Delegate
from tandem_tools.skill import Skill

from ..prompt.instructions import listing
from .context import RunContext

MOST_ATTACHED = 20


async def expand_command(context: RunContext, prompt: str, call: Call) -> str:
    """`prompt` with its `/NAME words` expanded. A hook may have added to it."""
    typed = context.request.prompt if context.request.prompt in prompt else prompt
    found = context.catalog.command_in(typed)
    if found is None:
        return prompt
    command, arguments = found
    text = await _rendered(context, command, arguments, call)
    return prompt.replace(typed, f"[The user's command /{command.name}:]\n{text}", 1)


def skill_tool(context: RunContext) -> Tool[Any] | None:
    skills = context.catalog.skills
    loaders = {name: partial(_rendered, context, skill) for name, skill in skills.items()}
    return Skill(loaders) if skills else None


def delegate_tool(context: RunContext) -> Tool[Any]:
    agents = context.catalog.agents
    about = listing(agents, "agents", context.warn)
    return Delegate({name: _role(context, agent) for name, agent in agents.items()}, about)


def _role(context: RunContext, agent: Agent) -> Role:
    skills = context.catalog.skills
    loaded = [
        skills[name].as_text("", context.view.root, context.chat.id)
        for name in agent.skills
        if name in skills
    ]
    return Role("\n\n".join([f"# Your role: {agent.name}", agent.prompt, *loaded]), agent.may_use)


async def _rendered(context: RunContext, prompt: Prompt, arguments: str, call: Call) -> str:
    """A command that fails or is denied leaves that result in its place."""
    view = context.view
    pieces: list[str] = []
    names: dict[str, None] = {}
    for part in prompt.filled(arguments, view.root, context.chat.id):
        if part.kind == "text":
            pieces.append(part.text)
            names |= dict.fromkeys(mentions(part.text))
        else:
            result = await call("Bash", {"command": part.text})
            text = result.text.removesuffix(result.status) if result.ok else result.text
            output = clip(text.rstrip("\n"))
            pieces.append(output if result.ok else f"[`{part.text}` did not succeed: {output}]")
    found = [await _first_file(_places(name, view.root, prompt), view) for name in names]
    files = [*dict.fromkeys(filter(None, found))]
    for file in files[:MOST_ATTACHED]:
        result = await call("Read", {"file_path": file})
        pieces.append(f"\n\n[{file}{'' if result.ok else ' was not read'}:]\n{clip(result.text)}")
    if rest := files[MOST_ATTACHED:]:
        pieces.append(f"\n\n[Not attached, so read them if you need them: {', '.join(rest)}]")
    return "".join(pieces)


def _places(name: str, root: Path, prompt: Prompt) -> list[str]:
    folders = (root, prompt.path.parent)
    return [os.path.normpath(folder / os.path.expanduser(name)) for folder in folders]


async def _first_file(paths: list[str], view: View) -> str | None:
    for path in paths:
        with suppress(ToolError, OSError):  # such as a word that is too long for a name
            if await view.kind(view.locate(path)) == "file":
                return view.name_of(Path(path))
    return None
