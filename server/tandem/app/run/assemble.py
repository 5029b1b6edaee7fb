"""The one place where a run is put together."""

import asyncio
import os
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tandem.core.budget import Budget
from tandem.core.deps import RunDeps
from tandem.core.middleware import Chain, Middleware
from tandem.core.run import Opening
from tandem.core.steering import Steering
from tandem.journal.mailbox import Mailbox
from tandem.journal.recorder import RunRecorder
from tandem.models.client import ModelClient
from tandem.models.litellm_worker.process import Worker
from tandem.policy.authorizer import PolicyAuthorizer
from tandem.policy.hooks.files import scripts_outside
from tandem.policy.hooks.runner import CommandHooks
from tandem.provider_keys import key_values
from tandem.sandbox.process.child import run_plain
from tandem.sandbox.shell import ProjectShell
from tandem.sandbox.unsandboxed.write_out import WriteOut
from tandem.workspace.disk_watcher import watch
from tandem.workspace.merge.diff import matching_blocks
from tandem_tools.ask import Asker
from tandem_tools.contract import Completed, Shell

from ..middleware.external_changes import ExternalChanges
from ..middleware.request_log import RequestLog
from ..middleware.response_cache import ResponseCache
from ..middleware.structured_output import StructuredOutput
from ..middleware.verify import ConflictCheck, Verify
from ..project import model_options
from ..prompt import instructions
from ..prompt.digest import situation
from ..prompt.first_messages import open_run
from . import tools as equipment
from .consent_prompts import may_save
from .context import Scene
from .plugins import Plugins


@dataclass(frozen=True)
class Supplies:
    """What a run is handed, rather than builds."""

    worker: Worker
    plugins: Plugins
    bwrap: Path | None
    run: int
    steering: Steering
    asker: Asker


@asynccontextmanager
async def assemble(scene: Scene, supplies: Supplies) -> AsyncGenerator[tuple[RunDeps, Opening]]:
    job, settings, view = scene.job, scene.settings, scene.view
    async with AsyncExitStack() as stack:
        model = ModelClient(supplies.worker, model_options(settings))
        stack.callback(model.close)
        shell = _shell(scene, supplies.bwrap)
        stack.push_async_callback(asyncio.to_thread, shell.close)
        outside = _watching(scene, shell, stack)

        skills = instructions.skills(
            view.root, scene.project.user_paths.config, scene.policy.may_read
        )
        language_tools, language_checks = equipment.language_support(scene, stack)
        tools = [
            *equipment.own_tools(scene, shell, supplies.asker, skills),
            *language_tools,
            *job.tools,
            *supplies.plugins.tools,
            *await equipment.mcp_tools(scene, stack),
        ]

        hooks = _hooks(scene, shell)
        guards = [*hooks.guards, *job.guards]
        output = [StructuredOutput(job.schema)] if job.schema is not None else []
        conflicts = ConflictCheck(view)
        middleware = [
            *job.middleware,
            outside,
            *language_checks,
            conflicts,
            hooks,  # before `verify`, which should see what a formatter hook did
            *_verify(scene, shell),
            conflicts,  # again, since the user may have typed while those ran
            *output,
            *_model_extras(scene),
        ]

        mail, delivered = await Mailbox(scene.chat).waiting()
        deps = RunDeps(
            model=model,
            toolbox=equipment.toolbox_of(scene, tools),
            view=view,
            authorizer=PolicyAuthorizer(
                scene.policy,
                guards,
                scene.frontend.approver,
                scene.project.saved_rules,
                settings.limits.approval_seconds,
            ),
            recorder=RunRecorder(scene.chat, supplies.run, view.stage, delivered),
            emit=scene.emit,
            budget=Budget(settings.limits),
            middleware=Chain(middleware),
            steering=supplies.steering,
            match_lines=matching_blocks,
            situation=partial(situation, view, scene.todos),
            news=outside.news,
            output_schema=job.schema,
        )
        yield deps, await open_run(scene, skills, mail, output[0].instruction if output else "")


def _model_extras(scene: Scene) -> list[Middleware]:
    settings, user_paths = scene.settings, scene.project.user_paths
    keys = key_values(os.environ)
    extras: list[Middleware] = []
    if settings.cache_responses:
        extras.append(
            ResponseCache(user_paths.state / "responses", model_options(settings).model, keys)
        )
    if settings.log_requests:
        log = user_paths.for_chat(scene.chat.id) / "requests.jsonl"
        extras.append(RequestLog(log, keys))
    return extras


def _shell(scene: Scene, bwrap: Path | None) -> ProjectShell:
    view, user_paths = scene.view, scene.project.user_paths
    readable = [view.root / os.path.expanduser(name) for name in scene.settings.sandbox_read]
    allowed = scene.settings.apply != "never"
    write_out = WriteOut(
        view,
        scene.project.folder,
        allowed=allowed,
        consent=partial(may_save, scene),
        warn=scene.warn,
    )
    return ProjectShell(
        view,
        bwrap=bwrap,
        scratch=user_paths.for_chat(scene.chat.id) / "sandbox",
        write_out=write_out,
        readable=[*readable, *scripts_outside(scene.settings.hooks, view.root)],
        hidden=[user_paths.config, user_paths.state, *scene.policy.withheld_outside()],
        may_read=scene.policy.may_read,
        may_write=scene.policy.may_write,
    )


def _watching(scene: Scene, shell: ProjectShell, stack: AsyncExitStack) -> ExternalChanges:
    outside = ExternalChanges(scene.view)

    def changed(paths: set[Path]) -> None:
        outside.noticed(paths)
        shell.noticed(paths)

    stack.callback(asyncio.create_task(watch(scene.view, changed, scene.warn)).cancel)
    return outside


def _hooks(scene: Scene, shell: Shell) -> CommandHooks:
    root = scene.view.root

    async def on_disk(command: str, seconds: float, feed: str) -> Completed:
        variables = {"CLAUDE_PROJECT_DIR": str(root)}
        return await run_plain(command, root, seconds, feed=feed, env=variables)

    async def in_sandbox(command: str, seconds: float, feed: str) -> Completed:
        return await shell.run(f'export CLAUDE_PROJECT_DIR="$PWD"\n{command}', seconds, feed=feed)

    return CommandHooks(
        scene.settings.hooks,
        root=root,
        chat=scene.chat.id,
        mode=scene.settings.mode,
        on_disk=on_disk,
        on_view=in_sandbox if shell.sandboxed else on_disk,
        emit=scene.emit,
    )


def _verify(scene: Scene, shell: Shell) -> list[Middleware]:
    settings = scene.settings
    if not settings.verify or settings.mode == "read":
        return []
    seconds = settings.limits.seconds
    return [Verify(settings.verify, seconds, shell, scene.view, scene.chat, scene.emit)]
