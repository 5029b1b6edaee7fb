"""AGENTS.md, CLAUDE.md and other agents' rules, with the files that they import."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from tandem.frozen import Frozen
from tandem.wording import listed
from tandem.workspace.folders import Folders
from tandem.workspace.search.globs import GlobList

from .files import Finding, Locations, Reader, Unusable, short_name
from .markdown import mentions, parse

MOST_HOPS = 5
MOST_IMPORTS = 200

NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
"""In a folder, the first of these that holds anything is read."""
LOCAL_NAME = "CLAUDE.local.md"
_BESIDE = (".cursorrules", ".github/copilot-instructions.md")
"""These are read too, unless they only repeat another file."""


class _RuleFormat(Frozen):
    folder: str
    suffixes: tuple[str, ...]
    globs_key: str
    always_key: str = ""
    """If the format has one, a rule with neither this nor globs is only for when it is needed."""


_CLAUDE_RULES = _RuleFormat(".claude/rules", (".md",), "paths")
_CURSOR_RULES = _RuleFormat(".cursor/rules", (".mdc", ".md"), "globs", "alwaysApply")
_COPILOT_RULES = _RuleFormat(".github/instructions", (".instructions.md",), "applyTo")


class Section(Frozen):
    path: Path
    scope: str
    """Whose it is, or where it applies."""
    text: str


class _PathRule(Frozen):
    path: Path
    text: str
    globs: Sequence[str]
    files: GlobList
    reader: Reader


class Instructions:
    """Gives each file once, so cycles of imports end. A folder is read when it is first needed."""

    def __init__(self, places: Locations, project: Reader, user: Reader, folders: Folders) -> None:
        self._folders = folders
        self._places, self._root = places, places.root
        self._project, self._user = project, user
        self._given: set[str] = set()
        self._texts: set[tuple[str, str]] = set()
        self._path_rules: list[_PathRule] = []
        self._by_source: dict[Path, list[Section]] = {}
        self.findings: list[Finding] = []

    @cached_property
    def general(self) -> list[Section]:
        """The user's, then the project's."""
        places, mine, ours = self._places, "the user's own", "the project's"
        return [
            *self._first_of(places.user_instructions, self._user, mine),
            *self._rules(places.claude / "rules", _CLAUDE_RULES, self._user, mine),
            *self._of_folder(self._root, ours),
            *self._rules_in(self._root, _CLAUDE_RULES, ours),
            *self._rules_in(self._root, _COPILOT_RULES, ours),
        ]

    def for_path(self, path: Path) -> list[Section]:
        """What applies to a file or folder of the project, beyond `general`."""
        if not path.is_relative_to(top := self._folders.project_of(path)):
            return []
        _ = self.general  # it finds the rules, and no later file may repeat it
        relative = path.relative_to(top)
        sections: list[Section] = []
        for folder in map(top.joinpath, (*reversed(relative.parents), relative)):
            if folder == self._root:
                continue
            if folder not in self._by_source:
                scope = f"for files in {self._folders.name_of(folder)}/"
                found = self._of_folder(folder, scope) if os.path.isdir(folder) else ()
                self._by_source[folder] = list(found)
            sections += self._by_source[folder]
        for rule in self._path_rules:
            if rule.files.matches(self._folders.name_of(path)):
                if rule.path not in self._by_source:
                    scope = f"for {', '.join(rule.globs)}"
                    found = self._with_imports(rule.path, rule.text, rule.reader, scope)
                    self._by_source[rule.path] = list(found)
                sections += self._by_source.get(rule.path, ())
        return sections

    def _of_folder(self, folder: Path, scope: str) -> Iterator[Section]:
        yield from self._first_of([folder / name for name in NAMES], self._project, scope)
        for name in (LOCAL_NAME, *_BESIDE):
            yield from self._first_of([folder / name], self._project, scope)
        yield from self._rules_in(folder, _CURSOR_RULES, scope)

    def _first_of(self, files: Sequence[Path], reader: Reader, scope: str) -> Iterator[Section]:
        first: Path | None = None
        for file in filter(os.path.lexists, files):
            if os.path.realpath(file) in self._given:
                first = first or file
            elif not (text := self._text(file, reader)):
                continue
            elif first is None or _adds_to(first, file, text):
                first = first or file
                yield from self._with_imports(file, text, reader, scope)
            else:
                why = f"not loaded, since {self._name(first)} comes first. `@` there can import it"
                self.findings.append(Finding("unused", file, why))

    def _rules_in(self, folder: Path, form: _RuleFormat, scope: str) -> Iterator[Section]:
        return self._rules(folder / form.folder, form, self._project, scope)

    def _rules(
        self, folder: Path, form: _RuleFormat, reader: Reader, scope: str
    ) -> Iterator[Section]:
        try:
            for file in reader.markdown_files(folder, form.suffixes):
                yield from self._rule(file, form, reader, scope)
        except Unusable as error:
            self.findings.append(Finding("problem", folder, f"not loaded in full: {error}"))

    def _rule(self, file: Path, form: _RuleFormat, reader: Reader, scope: str) -> Iterator[Section]:
        files = GlobList()
        try:
            document = parse(reader.text(file))
            is_always = document.flag(form.always_key, default=False)
            globs = [] if is_always else document.items(form.globs_key) or []
            for glob in globs:
                files.add(glob)
        except (Unusable, ValueError) as error:
            self.findings.append(Finding("problem", file, f"not loaded: {error}"))
            return
        if globs and "**" not in globs:
            self._path_rules.append(_PathRule(file, document.body, globs, files, reader))
            self.findings.append(Finding("used", file, f"instructions, for {', '.join(globs)}"))
        elif globs or is_always or not (form.always_key and document.fields):
            yield from self._with_imports(file, document.body, reader, scope)
        elif about := document.text("description"):
            self.findings.append(Finding("used", file, "instructions, when the model needs them"))
            yield Section(file, scope, f"Read this file if it applies: {about}")
        else:
            self.findings.append(Finding("unused", file, "a rule for you to mention with `@`"))

    def _with_imports(
        self, file: Path, text: str, reader: Reader, scope: str, hops: int = 0
    ) -> Iterator[Section]:
        if (target := os.path.realpath(file)) in self._given or not text:
            return
        self._given.add(target)
        if (scope, text.strip()) in self._texts:
            self.findings.append(Finding("used", file, "the same as another file of instructions"))
            return
        self._texts.add((scope, text.strip()))
        self.findings.append(Finding("used", file, f"instructions, {scope}"))
        yield Section(file, scope, text)
        if Path(target).is_relative_to(self._root):
            reader = self._project  # also where the user's own file has led into the project
        if missing := _missing_imports(file, text):
            self.findings.append(Finding("unused", file, f"no file to import: {listed(missing)}"))
        for imported in _imports(file, text):
            if os.path.realpath(imported) in self._given:
                continue
            if hops >= MOST_HOPS or len(self._given) >= MOST_IMPORTS:
                why = f"imports end after {MOST_HOPS} in a row, or {MOST_IMPORTS} files"
                self.findings.append(Finding("problem", imported, f"not loaded: {why}"))
            else:
                more, by = self._text(imported, reader), f"imported by {self._name(file)}"
                yield from self._with_imports(imported, more, reader, by, hops + 1)

    def _text(self, file: Path, reader: Reader) -> str:
        try:
            return reader.text(file).strip()
        except Unusable as error:
            self.findings.append(Finding("problem", file, f"not loaded: {error}"))
            return ""

    def _name(self, path: Path) -> str:
        return short_name(path, self._root)


def _imports(file: Path, text: str) -> Iterator[Path]:
    return filter(None, (_imported(file, name) for name in dict.fromkeys(mentions(text))))


def _missing_imports(file: Path, text: str) -> list[str]:
    """Only Markdown files, since any other `@word` may be a person or a package."""
    names = dict.fromkeys(mentions(text))
    return [name for name in names if name.endswith(".md") and not _imported(file, name)]


def _imported(file: Path, name: str) -> Path | None:
    """Relative to the file; or, if that is a link, to the file that it leads to."""
    folders = (file.parent, Path(os.path.realpath(file)).parent)
    paths = (Path(os.path.normpath(folder / os.path.expanduser(name))) for folder in folders)
    return next(filter(os.path.isfile, paths), None)


def _adds_to(first: Path, file: Path, text: str) -> bool:
    """Otherwise it is likely to say the same as `first`, for another agent."""
    return first.name == file.name == "CLAUDE.md" or first in _imports(file, text)
