"""Judges reads and writes of files."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Literal

from tandem.workspace.disk.names import ignores_case
from tandem.workspace.folders import Folders
from tandem.workspace.search.globs import escape

from .path_patterns import Glob, Place, fold, globs_of
from .sensitive_files import (
    PROTECTED_FOLDERS,
    login_marks,
    protected_marks,
    secret_marks,
)
from .syntax import SAVED, Mode, Permission, Rule, Rules, Verdict, by_rule, strictest

Access = Literal["read", "write"]


class PathJudge:
    def __init__(
        self,
        folders: Folders,
        mode: Mode,
        rules: Rules,
        protected: Collection[Path],
        readable: Collection[Path],
        is_private: Callable[[Path], bool],
        temporary: Path | None,
    ) -> None:
        self._is_private = is_private
        self._folders, root = folders, folders.root
        self._mode = mode
        self._folded = ignores_case(root)
        nearest_first = (root, *sorted(folders.added, reverse=True))
        self._prefixes = {self._key(top).rstrip("/") + "/": top for top in nearest_first}
        self._prefix = next(iter(self._prefixes))
        self._temporary = (self._key(temporary) + "/",) if temporary else ()
        self._allow, self._ask, self._deny = (
            [
                (rule, glob)
                for rule in listed
                if rule.names_files
                for glob in globs_of(rule.pattern, root, folded=self._folded, restricts=restricts)
            ]
            for listed, restricts in ((rules.allow, False), (rules.ask, True), (rules.deny, True))
        )
        spellings = {one for path in protected for one in (path, Path(os.path.realpath(path)))}
        self._protected = [(self._key(path) + "/", fold(path.name)) for path in spellings]
        self._secret = [
            (self._key(path) + "/", fold(path.name))
            for path in spellings
            if path.is_dir() or not path.is_relative_to(root)
        ]
        self._readable = tuple(self._key(Path(os.path.realpath(path))) + "/" for path in readable)
        self._links = [
            (self._key(Path(os.path.realpath(link))) + "/", link) for link in self._known_links()
        ]

    def judge(self, access: Access, path: Path, spelled: Path | None = None) -> Verdict:
        """`path` is resolved. If a link's name is protected, so is its target."""
        place = self._place(path)
        verdict = self._judge(access, path, place)
        key = place.absolute + "/"
        aliases = [
            link.joinpath(*path.parts[len(Path(target).parts) :])
            for target, link in self._links
            if key.startswith(target)
        ]
        if spelled and spelled != path:
            aliases.append(spelled)
        if not aliases:
            return verdict
        others = (self._judge(access, alias, self._place(alias)) for alias in aliases)
        return strictest([verdict, *(other for other in others if not other.by_default)])

    def judge_use(self, path: Path) -> Verdict:
        """Whether sandboxed commands get a file as it is, although the model may not read it."""
        place, read = self._place(path), self.judge("read", path)
        name = self._shown(path, place)
        action = f"use {name}"
        if place.relative is None or read.rule == "private":
            why = f"{name} is not in the project. The setting `sandbox_read` shows other files"
            return Verdict("deny", "default", why, action)
        guards: dict[Permission, list[tuple[Rule, Glob]]] = {"deny": self._deny, "ask": self._ask}
        for decision, rules in guards.items():
            for rule, glob in rules:
                if rule.kind == "use" and glob.catches(place):
                    return by_rule(decision, rule, name, action)
        marks = self._marks("read", path, place)
        for rule, glob in self._allow:
            # Only a rule that the user wrote outweighs one that denies reading.
            opens = rule.kind == "use" and not (read.decision == "deny" and rule.source == SAVED)
            if opens and self._opens(glob, marks) and glob.covers(place):
                return by_rule("allow", rule, name, action)
        remedy = Rule("use", re.sub(r"^\$", r"\\$", self._exact_glob(path, place)))
        return replace(read, action=action, remedy=remedy)

    def is_secret(self, path: Path) -> bool:
        return bool(self._own_marks("read", path, self._place(path)))

    def withheld_outside(self) -> list[Path]:
        globs = (glob for rule, glob in (*self._deny, *self._ask) if rule.kind == "read")
        found = (path.resolve() for glob in globs for path in glob.outside())
        tops = self._folders
        return [p for p in found if not (tops.top_of(p) or tops.root.is_relative_to(p))]

    def _judge(self, access: Access, path: Path, place: Place) -> Verdict:
        name = self._shown(path, place)
        action = f"{access} {name}"
        if self._is_private(path):
            return Verdict("deny", "private", f"{name} is for Tandem alone", action)
        for rule, glob in self._deny:
            if rule.kind == access and glob.catches(place):
                return by_rule("deny", rule, name, action)
        is_temporary = f"{place.absolute}/".startswith(self._temporary)
        if access == "write" and self._mode == "read" and not is_temporary:
            return Verdict("deny", "mode read", "nothing is written in read mode", action)
        for rule, glob in self._ask:
            if rule.kind == access and glob.catches(place):
                return by_rule("ask", rule, name, action)
        if is_temporary:
            return Verdict("allow", "default", "commands can use that folder too", action)
        marks = self._marks(access, path, place)
        for rule, glob in self._allow:
            opens = rule.kind == access and (not marks or self._opens(glob, marks))
            if opens and (glob.covers(place) or self._covers_folder(glob, path, place)):
                return by_rule("allow", rule, name, action)
        decision, why = self._default(access, place, marks)
        if decision == "allow":
            return Verdict(decision, f"mode {self._mode}", why, action)
        rule = ("secret" if access == "read" else "protected") if marks else f"mode {self._mode}"
        remedy = Rule(access, self._exact_glob(path, place))
        return Verdict(decision, rule, f"{name} {why}", action, not marks, remedy)

    def _default(self, access: Access, place: Place, marks: list[str]) -> tuple[Permission, str]:
        if marks:
            return "ask", "may hold secrets" if access == "read" else "is a protected file"
        if access == "read" and place.relative is None and self._is_readable(place):
            return "allow", "a skill's files need no approval"
        if place.relative is None:
            return "ask", "is outside the project"
        if access == "write" and self._mode == "ask":
            return "ask", "would change, and the mode is ask"
        return "allow", f"a {access} in the project needs no approval"

    def _is_readable(self, place: Place) -> bool:
        return f"{place.absolute}/".startswith(self._readable)

    def _marks(self, access: Access, path: Path, place: Place) -> list[str]:
        marks = self._own_marks(access, path, place)
        key = place.absolute + "/"
        for prefix, mark in self._secret if access == "read" else self._protected:
            holds_project = place.relative is not None and self._prefix.startswith(prefix)
            if key.startswith(prefix) and not holds_project:
                # Skills may be kept beside config.toml.
                opened = (one for one in self._readable if one != prefix and one.startswith(prefix))
                if access == "write" or not key.startswith(tuple(opened)):
                    marks.append(mark)
        return marks

    def _own_marks(self, access: Access, path: Path, place: Place) -> list[str]:
        # Whatever the file system, `.GIT` and `.git.` count as `.git`: a checkout may move.
        text = place.absolute if place.relative is None else place.relative
        names = [name.partition(":")[0].rstrip(". ") for name in text.lower().split("/")]
        marks = secret_marks(names) if access == "read" else protected_marks(names)
        if marks == [".env"] and path.is_dir():
            marks = []  # a virtual environment
        if access == "read":
            marks += login_marks(names, path)
        if access == "write" and names[-1] == ".claude" and path.is_symlink():
            marks.append(".claude")  # to change the link is to change the settings
        return marks

    @staticmethod
    def _opens(glob: Glob, marks: list[str]) -> bool:
        return all(map(glob.names, marks))

    @staticmethod
    def _covers_folder(glob: Glob, path: Path, place: Place) -> bool:
        """`read(~/notes/**)` lets ~/notes itself be searched."""
        inside = Place(f"{place.absolute}/\0", None)
        return place.relative is None and glob.covers(inside) and path.is_dir()

    def _key(self, path: Path) -> str:
        return fold(path.as_posix()) if self._folded else path.as_posix()

    def _place(self, path: Path) -> Place:
        key = self._key(path)
        for prefix in self._prefixes:
            if f"{key}/".startswith(prefix):
                name = key[len(prefix) :]
                is_root = prefix == self._prefix
                return Place(key, name, name if is_root else self._folders.name_of(path))
        return Place(key, None)

    def _shown(self, path: Path, place: Place) -> str:
        if place.relative is None:
            return path.as_posix()
        if place.in_project and place.in_project != place.relative:
            return place.in_project
        return "/".join(path.parts[len(self._folders.root.parts) :]) or "."

    def _exact_glob(self, path: Path, place: Place) -> str:
        name = escape(self._shown(path, place))
        if place.in_project != place.relative:
            return name
        return name if place.relative is None and not name.startswith("/") else f"/{name}"

    def _known_links(self) -> Iterator[Path]:
        """The links that can be found without searching the project.

        They are those at its top and in its protected folders, and those that rules spell out.
        """
        for _, glob in (*self._deny, *self._ask):
            if os.path.realpath(glob.base) != str(glob.base):
                yield Path(os.path.normpath(glob.base))
        for top, folder in product(self._prefixes.values(), ("", *PROTECTED_FOLDERS, ".git/hooks")):
            with suppress(OSError), os.scandir(top / folder) as entries:
                yield from [Path(entry.path) for entry in entries if entry.is_symlink()]
