"""What one run's commands may see and change."""

import os
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.customizations.prompts import showable
from tandem.errors import Refused
from tandem.policy.hooks.hook import scripts_outside
from tandem.sandbox.command import Access
from tandem.sandbox.layers.ignored import IgnoredLayer
from tandem.sandbox.shell import ChatShell
from tandem.workspace.file_layers import CommandFiles

from .context import RunContext

if TYPE_CHECKING:
    from tandem.sandbox.unsandboxed.write_out import Owner


@asynccontextmanager
async def borrow_shell(context: RunContext) -> AsyncGenerator[ChatShell]:
    view, user_paths = context.view, context.project.user_paths
    if context.sandbox and context.sandbox.backend:
        layer = IgnoredLayer(user_paths.for_sandbox(context.chat.id), view.root)
        view.command_files = CommandFiles(view.root, layer.folder, layer.is_outdated)
    context.resources.jobs.follow(context.config.rules)
    loan = context.resources.shell.lend(
        view, context.sandbox, _access(context), partial(_real_disk, context)
    )
    async with loan as shell:
        yield shell


def _real_disk(context: RunContext) -> "Owner":
    from .real_disk import RealDisk

    return RealDisk(context)


async def _current_write_rules(context: RunContext) -> Callable[[Path], bool]:
    """The mode is left out: a question that is asked meanwhile must not cost a job its writes."""
    project, config = context.project, context.config
    with suppress(Refused):  # the next run reports it
        config = project.config(
            await context.frontend.settings(project.root), context.request.flags
        )
    settings = config.settings.model_copy(update={"mode": "auto"})
    return project.policy(replace(config, settings=settings), sandboxed=True).may_write


def _access(context: RunContext) -> Access:
    view, settings, policy = context.view, context.settings, context.policy
    user_paths = context.project.user_paths
    return Access(
        readable=[
            *(view.root / os.path.expanduser(name) for name in settings.sandbox_read),
            *scripts_outside(context.config.hooks, view.root),
        ],
        hidden=[user_paths.config, user_paths.state, *policy.withheld_outside()],
        may_read=policy.may_read,
        may_write=policy.may_write,
        current_write_rules=partial(_current_write_rules, context),
        project_folder=context.project.folder,
        may_read_settings=policy.may_read_settings,
        is_read_only=policy.is_read_only,
        withheld=policy.withheld_variables,
        bundled=[
            *context.resources.output.folders,
            *(part for each in policy.readable for part in showable(each, policy.may_read)),
        ],
    )
