"""The questions that a run may need answered, other than about a call."""

import asyncio
import logging
from pathlib import Path

from tandem.config.resolve import Config
from tandem.policy.authorizer import ALLOW_ONCE, DENY, Approval, Approver
from tandem.wording import listed, one_line

from .context import RunContext

log = logging.getLogger(__name__)

NOT_NOW, TRUST = "Not now", "Trust"


async def may_save(context: RunContext, paths: list[Path]) -> bool:
    names = [context.view.name_of(path) for path in paths]
    message = (
        f"Tandem wants to write your unsaved text in {one_line(listed(names))} to disk for a "
        "command outside the sandbox. It stays there if the command changes the edits or "
        "git's state."
    )
    approval = Approval(message, "\n".join(names), (DENY, ALLOW_ONCE))
    seconds = context.settings.limits.approval_seconds
    return await _choice(context.approver, approval, seconds) == ALLOW_ONCE


async def trusts(approver: Approver | None, root: Path, config: Config) -> bool:
    message = (
        f"Tandem: trust the settings of {root.name} ({', '.join(config.ignored)})? They can run "
        "programs and send your code elsewhere, so read them first."
    )
    files = "\n".join(map(str, config.project_files.present))
    approval = Approval(one_line(message), files, (NOT_NOW, TRUST))
    return await _choice(approver, approval, config.settings.limits.approval_seconds) == TRUST


async def _choice(approver: Approver | None, approval: Approval, seconds: float) -> object:
    try:
        return await asyncio.wait_for(approver(approval), seconds) if approver else None
    except Exception:
        log.info("a prompt got no answer", exc_info=True)
        return None
