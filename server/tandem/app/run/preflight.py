"""Checks made before a run is recorded, so that one that cannot start is not stored."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from tandem.config.resolve import Config
from tandem.config.settings import SettingsSource
from tandem.core.events import Notice
from tandem.errors import ConfigError
from tandem.journal.chat import Chat
from tandem.models.connections import Connections

from ..frontend import PROMPT_CHARACTERS, RunRequest
from ..middleware.structured_output import validator_of
from ..project import Project, model_options
from .carried_settings import carried_over, is_stricter


async def preflight(
    request: RunRequest,
    chat: Chat,
    project: Project,
    connections: Connections,
    frontend_settings: Sequence[SettingsSource],
    *,
    offers_trust: bool,
) -> tuple[RunRequest, Config, list[Notice]]:
    """Returns the request with an unfinished run's settings added, its config, and notices."""
    _check(request)
    project.check_exists()
    notices = [Notice(text) for text in await project.recover()]
    config = project.config(frontend_settings, request.flags)
    last, mode = await chat.last_run(), config.settings.mode
    kept = carried_over(request, last, mode)
    if request.keeps == "settings" and last and last.mode and is_stricter(mode, last.mode):
        notices.append(Notice(f"The run goes on in mode {mode}, which you have chosen.", "info"))
    if kept.values:
        usual = config.settings
        request = replace(request, flags=[kept, *request.flags])
        config = project.config(frontend_settings, request.flags)
        for key in ("mode", "model"):
            if (value := getattr(config.settings, key)) != getattr(usual, key):
                notices.append(Notice(f"The run goes on as it began, with {key} {value}.", "info"))
    # A project that is about to be trusted may bring its own model and sandbox settings.
    if not (offers_trust and project.should_offer_trust(config)):
        prepare = partial(connections.prepare, model_options(config.settings))
        await project.sandbox(config.settings, waiting=prepare)
    return request, config, notices


def _check(request: RunRequest) -> None:
    if not request.prompt.strip():
        raise ConfigError("The prompt is empty.")
    if len(request.prompt) > PROMPT_CHARACTERS:
        raise ConfigError(f"The prompt is longer than {PROMPT_CHARACTERS:,} characters.")
    if request.schema is not None:
        validator_of(request.schema)
