"""The tools of a run. One that is not configured is not offered."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

from tandem.core.calls.toolbox import Toolbox
from tandem.core.events import TodosChanged
from tandem.core.middleware import Middleware
from tandem.models.providers import is_openai_model
from tandem.policy.shell.git_use import git_use
from tandem.sandbox.processes import has_bash
from tandem.sandbox.shell import ChatShell
from tandem_tools.ask import Ask
from tandem_tools.bash import Bash
from tandem_tools.code.tool import Code
from tandem_tools.contract import Runs, Tool, ToolError
from tandem_tools.delete import Delete
from tandem_tools.edit import Edit
from tandem_tools.glob import Glob
from tandem_tools.grep import Grep
from tandem_tools.job import Job
from tandem_tools.memory import Memory
from tandem_tools.move import Move
from tandem_tools.on_demand import within_budget
from tandem_tools.patch.tool import ApplyPatch
from tandem_tools.read import Read
from tandem_tools.recall import Recall
from tandem_tools.todo import Todo
from tandem_tools.web.fetch import WebFetch
from tandem_tools.web.search import WebSearch
from tandem_tools.write import Write

from ..project import model_options
from ..prompt.withheld import keep_output
from .context import RunContext
from .memory_file import RunNotes
from .named_prompts import delegate_tool, skill_tool
from .recall_source import recall


def own_tools(context: RunContext, shell: ChatShell) -> list[Tool[Any]]:
    settings, jobs, keep = context.settings, context.resources.jobs, partial(keep_output, context)

    async def keep_todos(items: list[dict[str, str]]) -> None:
        context.todos[:] = items
        await context.chat.set_todos(items)
        context.emit(TodosChanged(items))

    tools: list[Tool[Any] | None] = [
        Read(),
        Edit(),
        Write(),
        Delete(),
        Move(),
        ApplyPatch() if is_openai_model(model_options(settings).model) else None,
        Grep(),
        Glob(),
        Bash(shell, jobs, keep, partial(_placed, context, shell)) if has_bash() else None,
        Job(jobs, keep) if has_bash() else None,
        Ask(context.questions),
        Todo(keep_todos),
        Memory(
            RunNotes(
                context.project.memory_file,
                context.emit,
                context.chat,
                is_attempt=context.is_attempt,
            )
        ),
        skill_tool(context),
        Recall(partial(recall, context)),
        delegate_tool(context),
        Code(),
        WebFetch(),
        WebSearch(settings.search_url, settings.limits.searches) if settings.search_url else None,
    ]
    return [tool for tool in tools if tool]


def _placed(context: RunContext, shell: ChatShell, command: Runs) -> Runs:
    if unset := [f"${name}" for name in command.use if name not in os.environ]:
        raise ToolError(f"Not run: the user's environment has no {', '.join(unset)}.")
    context.resources.used_variables.update(command.use)
    command = context.policy.placed(command, has_stash=shell.has_stash)
    git = git_use(command.command, context.view.root, has_stash=shell.has_stash)
    is_outside = command.unsandboxed or not shell.sandboxed
    if is_outside and shell.has_stash and git.takes_stash:
        raise ToolError(
            "Not run: your stash exists only in the sandbox, and this line would take the user's. "
            "Run the stash command by itself, without `unsandboxed`."
        )
    if context.is_attempt and (git.changes_repository or (git.leaves_stash and is_outside)):
        raise ToolError(
            "Not run: this is one of several attempts at the prompt, and they share the "
            "repository, so none may commit, change a branch or leave a stash. Run the rest of "
            "the line alone, finish your edits, and say in your answer which git commands are left."
        )
    return command


async def language_support(context: RunContext) -> tuple[list[Tool[Any]], list[Middleware]]:
    servers = await context.resources.language_servers(
        context.config, context.view, context.warn, context.policy.may_read
    )
    if servers is None:
        return [], []
    from tandem.langservers.new_errors import NewErrors
    from tandem_tools.lsp import Lsp

    return [Lsp(servers)], [NewErrors(servers)]


def toolbox_of(context: RunContext, tools: Sequence[Tool[Any]]) -> Toolbox:
    by_name: dict[str, Tool[Any]] = {}
    for tool in tools:
        if by_name.setdefault(tool.name, tool) is not tool:
            context.warn(f"There are two tools named {tool.name}; the second is left out.")
    return Toolbox(within_budget([*by_name.values()]))
