"""Where a run starts from: a new chat, the digest of a finished one, or an unfinished run."""

from collections.abc import Sequence

from tandem.core.history.read_ledger import ReadLedger
from tandem.core.messages import Message, System
from tandem.core.run import Opening
from tandem.wording import well_formed
from tandem.workspace.merge.diff import matching_blocks
from tandem_tools.contract import clip

from ..middleware.folder_instructions import FolderInstructions
from ..run.context import RunContext
from .earlier_runs import RUNS, digest
from .instructions import instruction_bytes, instruction_texts, listing
from .system import describe_focus, ground_rules, system_prompt

QUEUED_BYTES = 8_000


async def open_run(
    context: RunContext, folders: FolderInstructions, queued: Sequence[str], format_rule: str
) -> Opening:
    chat, view, may_read = context.chat, context.view, context.policy.may_read
    runs = await chat.past_runs(RUNS)
    resumed = bool(runs) and not runs[-1].done
    messages: list[Message]
    if resumed:
        messages = await chat.messages()
    else:
        messages = [await _system_message(context)]
    focus = context.request.focus
    parts = [
        folders.for_paths([focus.path] if focus and focus.path else [], messages),
        await digest(runs, context.todos, view, may_read) if runs and not resumed else "",
        clip("\n".join(queued), QUEUED_BYTES),
        ground_rules(context.settings),
        format_rule,
        describe_focus(focus, view, may_read),
    ]
    ledger = ReadLedger(matching_blocks, messages)
    return Opening(messages, resumed, ledger, "\n\n".join(filter(None, parts)))


async def _system_message(context: RunContext) -> System:
    catalog, root = context.catalog, context.view.root
    room = instruction_bytes(context.settings.context_window)
    instructions = instruction_texts(catalog.instructions.general, root, room, context.warn)
    skills = listing(catalog.skills, "skills", context.warn)
    return System(
        well_formed(system_prompt(root, instructions, await context.chat.memory(), skills))
    )
