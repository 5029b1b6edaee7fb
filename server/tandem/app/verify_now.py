"""Tests what Apply would give, between runs and with no model."""

import asyncio
from dataclasses import replace

from tandem.config.saving import save_settings
from tandem.core.events import Notice
from tandem.errors import Refused
from tandem.journal.questions_and_queue import Mailbox
from tandem.workspace.snapshots import changed_names, fingerprint
from tandem_tools.contract import clip

from .findings.failures import record_failure
from .middleware.commands import CommandSources
from .middleware.verify import VERIFY_OUTPUT_BYTES, Tried, try_command
from .present.status_lines import conflict_in
from .run.assemble import borrow_shell
from .run.context import RunContext

_CONFIG = ".tandem/config.toml"


async def verify_now(context: RunContext, *, keep: bool) -> Tried:
    """With no `verify` set, it runs the chat's latest tests. `keep` sets those, if they pass."""
    view, configured, last = context.view, context.settings.verify, await context.chat.test_run()
    if not (command := (last and last.command) if keep or not configured else configured):
        raise Refused(
            "No tests have passed in this chat, so there is no command to run. "
            f"Set `verify` in {_CONFIG}."
        )
    if conflicts := (await view.pending()).conflicts:
        raise Refused(f"{conflict_in([*map(view.name_of, conflicts)])} Settle that first.")
    if keep:
        _check_can_keep(context)
    is_verify = keep or bool(configured) or bool(last and last.is_verify)
    async with borrow_shell(context) as shell:
        tried = await try_command(context, shell, command, is_verify=is_verify)
    context.emit(Notice(f"`{command}` {tried.ending}.", "info"))
    if not tried.passed:
        for note in tried.notes:  # the sandbox may be why
            context.emit(Notice(note))
        await record_failure(context, command, tried.printed)
        sources = CommandSources(context.policy, context.resources.jobs, sandboxed=False)
        told = f"[The user ran `{command}` on the files as they were then, and it {tried.ending}.]"
        output = clip(tried.printed, VERIFY_OUTPUT_BYTES // 2)
        quoted = await sources.in_output(output, command)
        await Mailbox(context.chat).post("\n".join([told, output, *tried.notes]), sources=quoted)
    elif keep:
        await _keep(context, command)
    return tried


def _check_can_keep(context: RunContext) -> None:
    """Saving it renews the trust in the project's settings, which must grant nothing else."""
    root = context.view.root
    if context.project.config().ignored:
        raise Refused("This project's settings are not trusted. Run `tandem trust` first.")
    if not (root / _CONFIG).resolve().is_relative_to(root):
        raise Refused(f"{_CONFIG} is a link that leads out of the project, so it stays as it is.")


async def _keep(context: RunContext, command: str) -> None:
    project, chat, view = context.project, context.chat, context.view
    _check_can_keep(context)  # the tests may have taken minutes
    before = await fingerprint(view)
    await asyncio.to_thread(save_settings, view.root / _CONFIG, {"verify": command})
    project.grant_trust(project.config().project_files)
    context.emit(Notice(f"`{command}` is now this project's `verify`, in {_CONFIG}.", "info"))
    after, last = await fingerprint(view, before.by_content), await chat.test_run()
    is_only_change = set(changed_names(before.files, after.files)) <= {_CONFIG}
    if last and last.stamp == before.serialized() and is_only_change:
        await chat.renew_verified(after.serialized())
        await chat.set_test_run(replace(last, stamp=after.serialized()))
