"""Where a run starts from: a new chat, the digest of a finished one, or an unfinished run."""

from collections.abc import Mapping, Sequence

from tandem.core.history.read_ledger import ReadLedger
from tandem.core.messages import Message, System
from tandem.core.run import Opening
from tandem.wording import well_formed
from tandem.workspace.merge.diff import matching_blocks
from tandem_tools.contract import clip

from ..run.context import RunContext
from .earlier_runs import RUNS, digest
from .instructions import SkillFile, instructions
from .system import describe_focus, ground_rules, system_prompt

QUEUED_BYTES = 8_000


async def open_run(
    context: RunContext, skills: Mapping[str, SkillFile], queued: Sequence[str], format_rule: str
) -> Opening:
    chat, view, may_read = context.chat, context.view, context.policy.may_read
    runs = await chat.past_runs(RUNS)
    resumed = bool(runs) and not runs[-1].done
    messages: list[Message]
    if resumed:
        messages = await chat.messages()
    else:
        guidance = instructions(view.root, may_read)
        prompt = system_prompt(view.root, guidance, await chat.memory(), skills)
        messages = [System(well_formed(prompt))]
    parts = [
        await digest(runs, context.todos, view, may_read) if runs and not resumed else "",
        clip("\n".join(queued), QUEUED_BYTES),
        ground_rules(context.settings),
        format_rule,
        describe_focus(context.request.focus, view, may_read),
    ]
    ledger = ReadLedger(matching_blocks, messages)
    return Opening(messages, resumed, ledger, "\n\n".join(filter(None, parts)))
