"""One project, and what Tandem keeps about it."""

import os
import shlex
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path

from tandem.config.folders import with_folders
from tandem.config.paths import UserPaths
from tandem.config.resolve import Config, configure
from tandem.config.settings import Settings, SettingsSource
from tandem.core.ports import RecordingFailed
from tandem.customizations.catalog import Catalog
from tandem.customizations.files import Locations
from tandem.customizations.prompts import Prompt, user_skill_folders
from tandem.errors import ConfigError, NoKey, Refused
from tandem.models.connections import ModelOptions
from tandem.models.providers import NO_MODEL, default_model
from tandem.policy.hooks.hook import files_of_hooks
from tandem.policy.policy import Policy
from tandem.policy.rules.syntax import RuleError, Verdict
from tandem.policy.stores import ProjectFiles, ProjectTrust, SavedRules, StoredError
from tandem.sandbox.probe import Choice, Probe, probe
from tandem.uninterrupted import uninterrupted
from tandem.workspace.disk.write_record import needs_repair, project_lock
from tandem.workspace.stage import Stage
from tandem_tools.contract import ToolError

from . import channel
from .used_secrets import UsedSecrets


class Project:
    def __init__(self, root: Path, user_paths: UserPaths) -> None:
        self.root = root
        self.user_paths = user_paths
        self.locations = Locations(root, user_paths.config)
        self.folder = user_paths.for_project(root)
        self.memory_file = self.folder / "memory.md"
        self.saved_rules = SavedRules(self.folder)
        self._trust = ProjectTrust(self.folder)
        self._declined: Config | None = None
        self.used_secrets = UsedSecrets(self.folder)
        self._probes: dict[tuple[Choice, tuple[Path, ...]], Probe] = {}

    def config(
        self, editor: Sequence[SettingsSource] = (), flags: Sequence[SettingsSource] = ()
    ) -> Config:
        """Read anew each time, so that a change takes effect with the next run."""
        try:
            config = configure(self.locations, self._trust, editor, flags)
            config = with_folders(config, self.root, self.user_paths)
            allow = (*config.rules.allow, *self.saved_rules.load())
        except StoredError as error:
            raise ConfigError(str(error)) from error
        return replace(config, rules=replace(config.rules, allow=allow))

    def should_offer_trust(self, config: Config) -> bool:
        declined = self._declined and self._declined.project_files == config.project_files
        return bool(config.ignored) and not declined

    def grant_trust(self, files: ProjectFiles) -> None:
        try:
            self._trust.grant(files)
        except StoredError as error:
            raise Refused(str(error)) from error

    def revoke_trust(self) -> None:
        self.grant_trust(ProjectFiles({}, {}))

    def decline_trust(self, config: Config) -> None:
        """Do not ask again until the project's files change, or Tandem restarts."""
        self._declined = config

    def policy(
        self,
        config: Config,
        *,
        sandboxed: bool,
        stage: Stage | None = None,
        temporary: Path | None = None,
    ) -> Policy:
        hook_files = files_of_hooks(config.hooks, self.root)
        claude_files = [self.locations.user_settings, *self.locations.project_settings]
        protected = [*hook_files, *claude_files, self.user_paths.config, self.user_paths.state]
        channels = self.user_paths.state / channel.FOLDER
        mode = "read" if config.settings.mode == "plan" else config.settings.mode
        return Policy(
            self.root,
            mode,
            config.rules,
            sandboxed=sandboxed,
            protected=protected,
            readable=user_skill_folders(self.locations),
            stage=stage,
            private=lambda path: channels in (path, path.parent),
            added=config.folders,
            temporary=temporary,
        )

    def catalog(self, policy: Policy) -> Catalog:
        return Catalog(self.locations, policy, self.user_paths.state)

    def commands(self, editor: Sequence[SettingsSource] = ()) -> list[Prompt]:
        """The commands and skills that a prompt can start with, as `/NAME`, in order of name."""
        return [*self.catalog(self.policy(self.config(editor), sandboxed=False)).commands.values()]

    async def sandbox(
        self, config: Config, waiting: Callable[[], None] = lambda: None
    ) -> Probe | None:
        """None if the sandbox is turned off. `probe` explains `waiting`."""
        settings = config.settings
        if settings.sandbox == "off":
            return None
        key = choice, added = settings.sandbox_backend, config.folders
        found = self._probes.get(key) or await probe(self.root, self.folder, choice, waiting, added)
        self._probes[key] = found
        if settings.sandbox == "require" and found.problem:
            raise ConfigError(f'sandbox = "require", but there is none. {found.problem}')
        return found

    async def explain(self, config: Config, action: str) -> Verdict:
        """What the rules make of an action that is written as a rule, such as `run(git push)`."""
        sandbox = await self.sandbox(config)
        sandboxed = bool(sandbox and sandbox.backend)
        try:
            return self.policy(config, sandboxed=sandboxed, stage=Stage()).explain(action)
        except RuleError as error:
            raise ConfigError(str(error)) from error

    def check_exists(self) -> None:
        if not self.root.is_dir():
            raise Refused(
                f"The project's folder {self.root} is gone. If it has moved, run this at its new "
                f"place: tandem chats --moved-from {shlex.quote(str(self.root))}"
            )

    @asynccontextmanager
    async def lock(self, *, wait: bool = True) -> AsyncGenerator[list[str]]:
        """Held while the project's files change. It repairs first, and yields the notices."""
        async with AsyncExitStack() as held:
            notices: list[str] = []
            try:
                is_held = await held.enter_async_context(project_lock(self.folder, wait=wait))
                if is_held and needs_repair(self.folder):
                    from .applied_by_commands import repair

                    notices = await uninterrupted(repair(self))
            except (OSError, ToolError, RecordingFailed) as error:
                raise ToolError(f"The project's files cannot be changed now: {error}") from error
            yield notices

    async def recover(self) -> list[str]:
        """Repair the files that a crash left changed on disk. Returns notices for the user."""
        if not needs_repair(self.folder):
            return []
        try:
            async with self.lock(wait=False) as notices:  # whoever holds it is alive
                return notices
        except ToolError as error:
            return [str(error)]


def with_default_model(settings: Settings) -> Settings:
    return settings.model_copy(update={"model": settings.model or default_model(os.environ)})


def model_options(settings: Settings, chat: str = "") -> ModelOptions:
    model = with_default_model(settings).model
    if model is None:
        raise NoKey(NO_MODEL)
    return ModelOptions(
        model=model,
        api_base=settings.api_base,
        api=settings.api,
        headers=settings.headers,
        key_command=settings.key_command,
        fallback_models=settings.fallback_models,
        context_window=settings.context_window,
        reasoning=settings.reasoning,
        max_output_tokens=settings.max_output_tokens,
        tool_calling=settings.tool_calling,
        cache_key=chat and f"tandem-{chat}",
        stall_seconds=settings.limits.stall_seconds,
    )
