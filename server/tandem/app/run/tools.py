"""The tools of a run. One that is not configured is not offered."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from tandem.core.calls.toolbox import Toolbox
from tandem.core.events import TodosChanged
from tandem.core.middleware import Middleware
from tandem.provider_keys import without_keys
from tandem.sandbox.process.child import has_bash
from tandem_tools.ask import Ask, Asker
from tandem_tools.bash import Bash
from tandem_tools.code.tool import Code
from tandem_tools.contract import Shell, Tool
from tandem_tools.delegate import Delegate
from tandem_tools.delete import Delete
from tandem_tools.edit import Edit
from tandem_tools.glob import Glob
from tandem_tools.grep import Grep
from tandem_tools.mcp import servers as mcp
from tandem_tools.memory import Memory
from tandem_tools.move import Move
from tandem_tools.read import Read
from tandem_tools.recall import Recall
from tandem_tools.skill import Skill
from tandem_tools.todo import Todo
from tandem_tools.web.fetch import WebFetch
from tandem_tools.web.search import WebSearch
from tandem_tools.write import Write

from ..prompt.instructions import SkillFile
from .context import Scene
from .memory_file import MemoryFile
from .recall_source import recall


def own_tools(
    scene: Scene, shell: Shell, asker: Asker, skills: Mapping[str, SkillFile]
) -> list[Tool[Any]]:
    settings = scene.settings

    async def keep_todos(items: list[dict[str, str]]) -> None:
        scene.todos[:] = items
        await scene.chat.set_todos(items)
        scene.emit(TodosChanged(items))

    tools: list[Tool[Any] | None] = [
        Read(),
        Edit(),
        Write(),
        Delete(),
        Move(),
        Grep(),
        Glob(),
        Bash(shell) if has_bash() else None,
        Ask(asker),
        Todo(keep_todos),
        Memory(MemoryFile(scene.project.memory_file, scene.emit)),
        Skill({name: skill.body for name, skill in skills.items()}) if skills else None,
        Recall(partial(recall, scene.chat, scene.policy.may_read)),
        Delegate(),
        Code(),
        WebFetch(),
        WebSearch(settings.search_url, settings.limits.searches) if settings.search_url else None,
    ]
    return [tool for tool in tools if tool]


async def mcp_tools(scene: Scene, stack: AsyncExitStack) -> Sequence[Tool[Any]]:
    servers = [
        mcp.McpServer(name, each.command, each.args, each.env, each.url, each.headers)
        for name, each in scene.settings.mcp.items()
    ]
    environ = without_keys(os.environ)
    connection = mcp.connect(servers, cwd=scene.view.root, environ=environ, warn=scene.warn)
    return await stack.enter_async_context(connection)


def language_support(
    scene: Scene, stack: AsyncExitStack
) -> tuple[list[Tool[Any]], list[Middleware]]:
    if not scene.settings.lsp:
        return [], []
    from tandem.langservers.manager import LanguageServers, ServerConfig
    from tandem.langservers.new_errors import NewErrors
    from tandem_tools.lsp import Lsp

    configs = [ServerConfig(name, s.command, s.files) for name, s in scene.settings.lsp.items()]
    servers = LanguageServers(scene.view, configs, scene.warn, scene.policy.may_read)
    stack.push_async_callback(servers.close)
    return [Lsp(servers)], [NewErrors(servers)]


def toolbox_of(scene: Scene, tools: Sequence[Tool[Any]]) -> Toolbox:
    by_name: dict[str, Tool[Any]] = {}
    for tool in tools:
        if by_name.setdefault(tool.name, tool) is not tool:
            scene.warn(f"There are two tools named {tool.name}; the second is left out.")
    return Toolbox(by_name.values())
