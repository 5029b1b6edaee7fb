"""Where a run starts from: a new chat, the chat's history, or a digest of it."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from tandem.core.history.read_ledger import ReadLedger
from tandem.core.messages import Message, System, User
from tandem.core.run_lifecycle import Opening
from tandem.journal import messages as journal
from tandem.journal.chat import PastRun
from tandem.wording import well_formed
from tandem.workspace.merge.diff import matching_blocks
from tandem_tools.contract import clip

from ..middleware.folder_instructions import FolderInstructions
from ..run.context import RunContext
from .earlier_runs import digest
from .instructions import instruction_bytes, instruction_texts, listing
from .orientation import Orientation
from .system import describe_focus, ground_rules, is_users, system_prompt, users_words
from .withheld import denial_check, empty_older_output, without_credentials, without_denied

NOTICES_BYTES = 8_000
_REPLACED = "[Your system prompt has changed. This replaces it:]\n"


async def open_run(
    context: RunContext,
    runs: Sequence[PastRun],
    orientation: Orientation,
    folders: FolderInstructions,
    queued: Sequence[str],
    format_rule: str,
) -> Opening:
    chat, view, may_read = context.chat, context.view, context.policy.may_read
    request, settings = context.request, context.settings
    finished = bool(runs) and runs[-1].done
    sealed = finished and settings.history == "digest"
    recorded = await journal.history(chat) if runs and not sealed else []

    system = await _system_message(context)
    await asyncio.to_thread(empty_older_output, context)
    any_denied = denial_check(context)
    messages = [*without_denied(recorded, any_denied)] or [system]
    quoted = {name for m in messages if not isinstance(m, System) for name in m.sources}
    secrets = [name for name in quoted if context.policy.is_secret(Path(name))]
    ledger = await asyncio.to_thread(ReadLedger, matching_blocks, messages)

    parts = [*await orientation.news(messages, may_read), _new_instructions(system, messages)]
    focus = request.focus
    sources = {str(focus.path)} if focus and focus.path and may_read(focus.path) else set[str]()
    if sealed:
        earlier = await digest(context, runs, any_denied)
        parts.append(earlier.text)
        sources.update(earlier.sources)
    parts += [
        folders.for_paths(filter(None, [request.folder, focus and focus.path]), messages),
        _queued_text(queued),
        ground_rules(settings, runs[-1].mode if runs else None),
        format_rule,
        describe_focus(focus, view, may_read),
    ]
    return Opening(
        messages,
        on_record=messages == recorded,
        ledger=ledger,
        context="\n\n".join(filter(None, parts)),
        said=users_words(queued),
        sources=tuple(sources),
        secrets_read=tuple(name for name in secrets if not any_denied([name])),
        images=tuple(request.images),
        follows_up=finished,
        system=system,
        reminder=await orientation.line(),
    )


def _queued_text(queued: Sequence[str]) -> str:
    """Tandem's own notices may be cut, but the user's words never are."""
    notices = "\n".join(text for text in queued if not is_users(text))
    return "\n".join([clip(notices, NOTICES_BYTES), *filter(is_users, queued)]).strip()


async def _system_message(context: RunContext) -> System:
    catalog, root = context.catalog, context.view.root
    room = instruction_bytes(context.settings.context_window)
    instructions = instruction_texts(catalog.instructions.general, root, room, context.warn)
    instructions += [
        f"# What the MCP server {name!r} says about its tools\n{text}"
        for name, text in context.resources.mcp_instructions.items()
    ]
    skills = listing(catalog.skills, "skills", context.warn)
    text = system_prompt(root, instructions, await context.chat.memory(), skills)
    return System(well_formed(without_credentials(context, text)))


def _new_instructions(system: System, messages: Sequence[Message]) -> str:
    """A changed system prompt goes with the user's, so that the request still extends the last."""
    notes = (m.text for m in reversed(messages) if isinstance(m, User) and _REPLACED in m.text)
    note, last = f"{_REPLACED}{system.text}\n[End of the system prompt.]", next(notes, None)
    is_told = messages[0] == system if last is None else note in last
    return "" if is_told else note
