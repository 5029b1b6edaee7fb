"""Every file of the user's and the project's set-up, and what became of it."""

from pathlib import Path

from tandem.config.resolve import Config
from tandem.customizations.catalog import unread_files
from tandem.customizations.files import Finding
from tandem.customizations.instructions import LOCAL_NAME, NAMES
from tandem.workspace.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView

from .project import Project
from .prompt.system import instruction_bytes, instruction_texts, listing

_ONLY_AT_THE_ROOT = (
    "settings.json",
    "settings.local.json",
    "skills",
    "commands",
    "agents",
    "rules",
)


async def report(project: Project, config: Config) -> tuple[list[Finding], list[str]]:
    """The findings, each file's together; and what a run would have to cut."""
    root, policy = project.root, project.policy(config, sandboxed=False)
    catalog = project.catalog(policy)
    view = ProjectView(root, Buffers(), Stage(), policy.may_search)
    names = ",".join(name for name in (*NAMES, LOCAL_NAME) if "/" not in name)
    for file in sorted(await view.glob(f"**/{{{names}}}")):
        if not {".claude", ".agents"} & set(file.relative_to(root).parts):
            catalog.instructions.for_path(file.parent)
    nested = [
        Finding("unused", place, "not read: of a subfolder's set-up, only its instructions are")
        for place in _nested(await view.glob("*/**/.claude/**"), root)
    ]
    findings = [*config.findings, *catalog.findings(), *nested, *unread_files(project.locations)]

    cuts: list[str] = []
    room = instruction_bytes(config.settings.context_window)
    instruction_texts(catalog.instructions.general, root, room, cuts.append)
    listing(catalog.skills, "skills", cuts.append)
    listing(catalog.agents, "agents", cuts.append)
    order = {path: n for n, path in enumerate(dict.fromkeys(each.path for each in findings))}
    return sorted(findings, key=lambda each: (order[each.path], each.status != "used")), cuts


def _nested(files: list[Path], root: Path) -> list[Path]:
    places: set[Path] = set()
    for file in files:
        parts = file.relative_to(root).parts
        at = parts.index(".claude")
        if at and parts[at + 1] in _ONLY_AT_THE_ROOT:
            places.add(root.joinpath(*parts[: at + 2]))
    return sorted(places)
