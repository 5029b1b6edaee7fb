"""The one place where a run is put together."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.core.budget import Budget
from tandem.core.deps import RunDeps
from tandem.core.middleware import Chain, Middleware
from tandem.core.run_lifecycle import Opening
from tandem.customizations.prompts import showable
from tandem.errors import Refused
from tandem.journal.questions_and_queue import Mailbox
from tandem.journal.recorder import RunRecorder
from tandem.journal.transcript import record_event
from tandem.models.client import ModelClient
from tandem.policy.authorizer import Approver, PolicyAuthorizer
from tandem.policy.hooks.hook import scripts_outside
from tandem.policy.hooks.runner import CommandHooks
from tandem.policy.rules.sensitive_files import may_become_secret
from tandem.sandbox.command import Access
from tandem.sandbox.layers.ignored import ignored_layers
from tandem.sandbox.processes import run_plain
from tandem.sandbox.shell import ChatShell
from tandem.wording import one_line
from tandem.workspace.disk_watcher import watch
from tandem.workspace.file_layers import CommandFiles
from tandem.workspace.merge.diff import matching_blocks
from tandem_tools.contract import Completed, Shell

from ..middleware.checked import TestRuns
from ..middleware.claims import UnbackedClaim
from ..middleware.commands import CommandSources, EndStashes, LastingEffects, SandboxNotice
from ..middleware.files import ConflictCheck, ConflictRecheck, ExternalChanges, FolderInstructions
from ..middleware.requests import RequestLog, ResponseCache, UnknownPrice
from ..middleware.structured_output import StructuredOutput
from ..project import model_options
from ..prompt.opening import RUNS, Whereabouts, open_run, situation
from ..prompt.system import describe_focus, instruction_bytes
from ..prompt.withheld import instruction_sources, keep_output, without_credentials
from .asking import goes_on, off_the_clock, preview
from .context import RunContext
from .reach import RunReach
from .tools import (
    expand_command,
    for_model,
    language_support,
    own_tools,
    tool_news,
    toolbox_of,
    web_search,
)

if TYPE_CHECKING:
    from tandem.sandbox.unsandboxed.write_out import Owner

    from ..findings.reviewer import Reviewer
    from .small_model import SmallModel


@asynccontextmanager
async def assemble(context: RunContext) -> AsyncGenerator[tuple[RunDeps, Opening]]:
    runs = [] if context.request.review else await context.chat.past_runs(RUNS)
    whereabouts = Whereabouts(context.chat.root, context.request.folder, opens_chat=not runs)
    request, settings, view = context.request, context.settings, context.view
    async with AsyncExitStack() as stack:
        model = ModelClient(context.connections, model_options(settings, context.chat.id))
        context.resources.output.make_folder()
        go_on = context.approver and partial(goes_on, context.approver)
        budget = Budget(settings.limits, context.spent, go_on)
        approver = context.approver and partial(off_the_clock, budget, context.approver)
        shell = await stack.enter_async_context(borrow_shell(context, approver))
        external_changes = _watch_external_changes(context, shell, stack)

        await model.inquire(context.emit)
        small = [_small_model(context)] if model.is_small else []
        language_tools, language_checks = await language_support(context)
        mcp_tools = await context.resources.mcp_tools(context.config, context.warn)
        test_runs, reviewers = TestRuns(context, shell), _reviewers(context)
        built_in = [
            *own_tools(context, shell, test_runs),
            *web_search(context, model, budget),
            *language_tools,
        ]
        tools = [
            *for_model(built_in, model),
            *(each.tool for each in small if not settings.read_only),
            *(each.tool for each in reviewers),
            *request.tools,
            *context.plugins.tools,
            *mcp_tools,
        ]
        toolbox = toolbox_of(context, tools)

        hooks = _hooks(context, shell, opens_chat=not runs)
        guards = [*hooks.guards, *request.guards]
        output = [StructuredOutput(request.schema)] if request.schema is not None else []
        conflicts = ConflictCheck(view)
        folders = _folder_instructions(context)
        jobs = context.resources.jobs
        command_sources = CommandSources(context.policy, jobs, sandboxed=shell.sandboxed)
        claims = UnbackedClaim(
            view.stage, request, follows_up=bool(runs), sandboxed=shell.sandboxed
        )
        # The first wraps a call outermost. An answer meets them in order, until one objects.
        middleware = [
            command_sources,  # first, so that it sees all that the others add to a result
            *request.middleware,
            *reviewers,
            *small,
            LastingEffects(partial(record_event, context.chat), sandboxed=shell.sandboxed),
            *_sandbox_notice(context, shell),
            EndStashes(shell),  # before the checks, which should see the edits
            test_runs,
            external_changes,
            folders,
            *language_checks,
            # Its note would spoil an answer in JSON, and a review speaks of others' edits.
            *([] if output or reviewers else [claims]),
            conflicts,  # before hooks and `verify`, which are wasted on an edit that must be redone
            hooks,  # before `verify`, which should see what a formatter hook did
            *_verify(context, shell),
            ConflictRecheck(conflicts),  # the user may have typed while those ran
            *output,
            *_model_extras(context),  # last, so that they see a request as it is sent
        ]

        queued, delivered = ([], []) if reviewers else await Mailbox(context.chat).waiting()
        deps = RunDeps(
            model=model,
            toolbox=toolbox,
            view=view,
            authorizer=PolicyAuthorizer(
                context.policy,
                guards,
                approver,
                context.project.saved_rules,
                partial(preview, view, sandboxed=shell.sandboxed),
            ),
            recorder=RunRecorder(
                context.chat,
                context.run,
                view.stage,
                delivered,
                prompted=context.compacts,
                is_review=bool(reviewers),
            ),
            emit=context.emit,
            budget=budget,
            middleware=Chain(middleware),
            steering=context.steering,
            match_lines=matching_blocks,
            situation=partial(situation, view, context.todos, jobs),
            has_pauses=context.frontend.interactive or bool(runs),
            news=[
                external_changes.change_notice,
                *([] if reviewers else [jobs.news]),  # each is told once, and is for the chat
                tool_news(context, toolbox, mcp_tools),
            ],
            keep_output=partial(keep_output, context),
            redact=partial(without_credentials, context),
            sources_of=command_sources.in_output,
            output_schema=request.schema,
            expand_prompt=partial(expand_command, context),
            instructions_due=folders.after_calls,
        )
        format_rule = output[0].instruction if output else ""
        opening = await open_run(
            context, runs, whereabouts, folders, queued, format_rule, is_brief=model.is_small
        )
        await external_changes.expect(opening.ledger, context.policy.may_read)
        yield deps, opening


def _folder_instructions(context: RunContext) -> FolderInstructions:
    """Also reports what of the user's set-up is broken."""
    root, catalog = context.view.root, context.catalog
    for finding in (*context.config.findings, *catalog.problems()):
        if finding.status == "problem":
            context.warn(one_line(finding.described(root)))
    room = instruction_bytes(context.settings.context_window)
    sources = partial(instruction_sources, context)
    return FolderInstructions(catalog.instructions, root, room, context.warn, sources)


def _reviewers(context: RunContext) -> "list[Reviewer]":
    if not context.request.review:
        return []
    from ..findings.reviewer import Reviewer

    return [Reviewer(context)]


def _small_model(context: RunContext) -> "SmallModel":
    from .small_model import SmallModel

    return SmallModel(describe_focus(context.request.focus, context.view, context.policy.may_read))


def _sandbox_notice(context: RunContext, shell: ChatShell) -> list[Middleware]:
    state = context.project.user_paths.state
    return [SandboxNotice(state, context.emit)] if shell.sandboxed else []


def _model_extras(context: RunContext) -> list[Middleware]:
    settings, user_paths = context.settings, context.project.user_paths
    keys = context.connections.secrets
    extras: list[Middleware] = [UnknownPrice(user_paths.state, context.warn)]
    if settings.cache_responses:
        folder = user_paths.state / "responses"
        extras.append(ResponseCache(folder, model_options(settings), keys, context.warn))
    if settings.log_requests:
        log = user_paths.for_chat(context.chat.id) / "requests.jsonl"
        extras.append(RequestLog(log, keys, context.warn))
    return extras


def _watch_external_changes(
    context: RunContext, shell: ChatShell, stack: AsyncExitStack
) -> ExternalChanges:
    external_changes = ExternalChanges(context.view)

    def changed(paths: set[Path]) -> None:
        external_changes.noticed(paths)
        shell.noticed(paths)

    async def watch_during_replies() -> None:
        await external_changes.model_is_asked.wait()  # loading the watcher would delay that
        await watch(context.view, changed, context.warn)

    stack.callback(asyncio.create_task(watch_during_replies()).cancel)
    return external_changes


def _hooks(context: RunContext, shell: Shell, *, opens_chat: bool) -> CommandHooks:
    root = context.view.root

    async def on_disk(command: str, seconds: float, feed: str) -> Completed:
        variables = {"CLAUDE_PROJECT_DIR": str(root)}
        return await run_plain(command, root, seconds, feed=feed, env=variables)

    async def in_sandbox(command: str, seconds: float, feed: str) -> Completed:
        return await shell.run(f'export CLAUDE_PROJECT_DIR="$PWD"\n{command}', seconds, feed=feed)

    return CommandHooks(
        context.config.hooks,
        root=root,
        chat=context.chat.id,
        mode=context.settings.mode,
        on_disk=on_disk,
        on_view=in_sandbox if shell.sandboxed else on_disk,
        emit=context.emit,
        opens_chat=opens_chat,
        temporary=context.temporary and context.temporary.path,
    )


def _verify(context: RunContext, shell: ChatShell) -> list[Middleware]:
    settings = context.settings
    if settings.prove and not settings.verify:
        context.warn("`prove` has nothing to run: set `verify` to the command for your tests.")
    if not settings.verify or settings.read_only:
        return []
    from ..middleware.verify import Prove, Verify

    checks = [Verify, Prove] if settings.prove else [Verify]
    return [check(context, shell, settings.verify) for check in checks]


@asynccontextmanager
async def borrow_shell(
    context: RunContext, approver: Approver | None = None
) -> AsyncGenerator[ChatShell]:
    """The chat's shell, bound by this run's rules."""
    view, user_paths = context.view, context.project.user_paths
    if context.backend:
        layers = ignored_layers(user_paths.for_sandbox(context.chat.id), view.folders)
        view.command_files = CommandFiles(layers.values())
        view.temporary = context.temporary
    context.resources.jobs.follow(context.config.rules, partial(without_credentials, context))
    context.project.used_secrets.load(context.policy.granted_files())
    context.project.used_secrets.add_variables(context.policy.granted_variables())
    reach = RunReach(context, approver)
    loan = context.resources.shell.lend(
        view, context.sandbox, _access(context, reach), partial(_real_disk, context)
    )
    async with loan as shell:
        with closing(reach):
            await context.resources.jobs.enforce(context.policy)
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


def _access(context: RunContext, reach: RunReach) -> Access:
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
        may_become_secret=may_become_secret,
        is_read_only=policy.is_read_only,
        withheld=policy.withheld_variables,
        reach=reach,
        usable=policy.usable,
        denies_using=policy.denies_using,
        before_use=context.project.used_secrets.add,
        bundled=[
            *context.resources.output.folders,
            *(part for each in policy.readable for part in showable(each, policy.may_read)),
        ],
    )
