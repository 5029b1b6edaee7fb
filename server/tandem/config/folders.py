"""The folders that settings add to a project, and the deny and ask rules that they bring."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from tandem.customizations.files import Finding, Locations
from tandem.policy.rules.path_patterns import anchored_in
from tandem.policy.rules.syntax import Rule, Rules
from tandem.workspace.folders import Folders

from .paths import UserPaths
from .resolve import Config, restrictions_of


def with_folders(config: Config, root: Path, user_paths: UserPaths) -> Config:
    """A folder that cannot be used is left out, with a finding."""
    names = config.settings.folders
    if not names:
        return config
    paths = dict.fromkeys(Path(os.path.realpath(root / os.path.expanduser(n))) for n in names)
    faults = {path: why for path in paths if (why := why_unusable(path, user_paths))}
    findings = [Finding("problem", path, f"not added, since {why}") for path, why in faults.items()]
    added = Folders(root, (path for path in paths if path not in faults)).added
    rules = config.rules
    for folder in added:
        own = restrictions_of(Locations(folder, user_paths.config), config.settings)
        rules += Rules(ask=(*_anchored(own.ask, folder),), deny=(*_anchored(own.deny, folder),))
    return replace(config, folders=added, rules=rules, findings=(*config.findings, *findings))


def why_unusable(folder: Path, user_paths: UserPaths) -> str:
    """Empty if the folder can be added. Its links are resolved."""
    if not os.path.isdir(folder):
        return "there is no such folder"
    if Path(os.path.realpath(Path.home())).is_relative_to(folder):
        return "it holds your whole home folder"
    if user_paths.state.is_relative_to(folder) or folder.is_relative_to(user_paths.state):
        return "Tandem keeps its state there"
    return ""


def _anchored(rules: Iterable[Rule], folder: Path) -> Iterator[Rule]:
    for rule in rules:
        if rule.kind in ("read", "write"):
            yield from (replace(rule, pattern=glob) for glob in anchored_in(folder, rule.pattern))
        else:
            yield rule
