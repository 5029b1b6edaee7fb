"""The things that all parts of one run share."""

from dataclasses import dataclass

from tandem.config.settings import Settings
from tandem.core.events import Emit, Notice
from tandem.journal.chat import Chat
from tandem.policy.policy import Policy
from tandem.workspace.view import ProjectView

from ..frontend import Frontend, RunRequest
from ..project import Project


@dataclass(frozen=True)
class Scene:
    job: RunRequest
    frontend: Frontend
    project: Project
    chat: Chat
    settings: Settings
    policy: Policy
    view: ProjectView
    todos: list[dict[str, str]]

    @property
    def emit(self) -> Emit:
        return self.frontend.emit

    def warn(self, text: str) -> None:
        self.emit(Notice(text))
