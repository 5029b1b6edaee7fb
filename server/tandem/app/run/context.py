"""Everything that one run is built from."""

from collections.abc import Sequence
from dataclasses import field, replace
from functools import cached_property

from tandem.config.resolve import Config
from tandem.config.settings import Settings, SettingsSource
from tandem.core.budget import Spent
from tandem.core.deps import Steering
from tandem.core.events import Emit, Notice
from tandem.customizations.catalog import Catalog
from tandem.frozen import Frozen
from tandem.journal.chat import Chat
from tandem.models.connections import Connections
from tandem.policy.authorizer import Approver
from tandem.policy.policy import Policy
from tandem.policy.rules.syntax import Rules
from tandem.sandbox.probe import Probe
from tandem.sandbox.shared_folder import TemporaryFolder
from tandem.workspace.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView

from ..frontend import Frontend, RunRequest
from ..project import Project
from ..resources import ChatResources
from ..waiting import Questions
from .on_disk import OnDisk
from .plugins import Plugins


class RunContext(Frozen, kw_only=True):
    request: RunRequest
    run: int
    """The run's id in the journal."""
    config: Config
    frontend_settings: Sequence[SettingsSource]
    """For reading the config again once the project is trusted."""
    stage: Stage
    todos: list[dict[str, str]]
    steering: Steering = field(default_factory=Steering)
    spent: Spent = field(default_factory=Spent)
    on_disk: OnDisk = field(default_factory=OnDisk)
    """What commands outside the sandbox have changed. Attempts share it."""
    is_attempt: bool = False
    """Its parent run has settled trust and probed the sandbox."""
    compacts: bool = False
    """It only compacts the history, after the run with that id. It has no prompt."""
    sandbox: Probe | None = None
    """Set once the sandbox has been probed, unless it is off."""

    # These are the chat's, and outlive the run.
    chat: Chat
    emit: Emit
    approver: Approver | None
    questions: Questions
    resources: ChatResources

    # These are the process's.
    project: Project
    frontend: Frontend
    buffers: Buffers
    connections: Connections
    plugins: Plugins

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def applies_by_itself(self) -> bool:
        """A question about the project never applies what an earlier run left staged."""
        return self.settings.apply == "auto" and not self.settings.read_only

    @property
    def backend(self) -> str | None:
        """The sandbox that commands run in, if there is one."""
        return self.sandbox and self.sandbox.backend

    @cached_property
    def policy(self) -> Policy:
        config = replace(self.config, rules=self.config.rules + Rules(self.resources.output.rules))
        temporary = self.temporary and self.temporary.path
        return self.project.policy(
            config, sandboxed=bool(self.backend), stage=self.stage, temporary=temporary
        )

    @cached_property
    def temporary(self) -> TemporaryFolder | None:
        if not self.backend:
            return None
        scratch = self.project.user_paths.for_sandbox(self.chat.id)
        return TemporaryFolder(scratch, covers_tmp=self.backend == "overlay")

    @cached_property
    def catalog(self) -> Catalog:
        return self.project.catalog(self.policy)

    @cached_property
    def view(self) -> ProjectView:
        may_search, added = self.policy.may_search, self.config.folders
        return ProjectView(self.chat.root, self.buffers, self.stage, may_search, added)

    def warn(self, text: str) -> None:
        self.emit(Notice(text))
