"""Compacts a chat between runs, at the user's wish."""

from dataclasses import replace

from tandem.core.ports import ModelError, Stop
from tandem.core.run_lifecycle import compact_now
from tandem.errors import Refused

from .assemble import assemble
from .context import RunContext


async def compact(context: RunContext, focus: str) -> None:
    """A run is put together but not started, so that the request extends the last run's."""
    context = replace(context, sandbox=await context.project.sandbox(context.config))
    try:
        await context.resources.begin_run()
        async with assemble(context) as (deps, opening):
            await compact_now(deps, opening, focus)
    except (ModelError, Stop) as error:
        raise Refused(f"The chat stays as it was, since there is no summary. {error}") from error
    finally:
        context.resources.end_run()
        await context.chat.save_stage(context.stage)  # a job may have ended meanwhile
