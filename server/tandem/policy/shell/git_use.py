"""What a command line does with git, and so whether the sandbox can run it.

This only saves a failed try, and guards nothing: the sandbox refuses what is missed here, and
rules judge what is sent outside it.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from tandem.frozen import Frozen

from .folders import locate
from .part_types import ANYTHING, UNKNOWN, Command, Folders, Word
from .wrappers import GIT_OPTIONS, may_split

_MENTIONS_GIT = re.compile(r"\b(git|gh)\b", re.IGNORECASE)
_MENTIONS_TEMPORARY = re.compile(r"TMPDIR|mktemp|/tmp\b")
_URL = re.compile(r"(https?|ssh|git)://|[\w.-]+@[\w.-]+:")

_ALWAYS_CHANGE = re.compile(
    r"am|clone|commit|fetch|filter-(branch|repo)|gc|init|merge|pack-refs|prune|pull|push|rebase"
    r"|repack|switch|update-ref"
)
# For these, the first operand says what is done.
_CHANGING_ACTIONS = re.compile(
    r"bisect (start|good|bad|new|old|skip|reset|run|replay)"
    r"|lfs (fetch|install|migrate|prune|pull|push|uninstall)"
    r"|notes (add|append|copy|edit|merge|prune|remove)"
    r"|reflog (delete|expire)"
    r"|remote (add|prune|remove|rename|rm|set-branches|set-head|set-url|update)"
    r"|sparse-checkout (add|disable|init|reapply|set)"
    r"|stash branch"
    r"|submodule (add|deinit|init|set-branch|set-url|sync|update)"
    r"|subtree (add|merge|pull|push|split)"
    r"|worktree (add|lock|move|prune|remove|repair|unlock)"
)
_REMOTE_ACTIONS = re.compile(
    r"(clone|fetch|ls-remote|pull|push)\b|(lfs|subtree) (fetch|pull|push)\b"
    r"|remote (prune|update|show \S)|submodule (add|update)\b"
)
_LISTS_REFS = re.compile(r"-[ln]|--(list|(no-)?(contains|merged)|points-at|verify)")
_CHANGES_BRANCH = re.compile(
    r"-[dDmMcCu]|--(delete|move|copy|(un)?set-upstream(-to)?|edit-description)"
)
_SWITCHES = re.compile(r"-[bBt]|--(track|orphan|detach)")
_TAKES_A_VALUE = re.compile(
    r"--(author|branch|date|depth|filter|fixup|format|initial-branch|message|sort)"
)
_LETTERS_WITH_A_VALUE = {
    "clone": "b",
    "commit": "mFCc",
    "init": "b",
    "merge": "mFX",
    "stash": "m",
    "tag": "mF",
}


class GitUse(Frozen):
    changes_repository: bool = False
    """It changes the project's commits, refs or git settings, or takes the user's stash."""
    reaches_remote: bool = False
    """It talks to a remote on the project's behalf, so it needs the user's logins."""
    leaves_stash: bool = False
    """It makes a stash, and does not pop it."""
    takes_stash: bool = False
    """It pops, applies or drops a stash that it did not make."""
    downloads: bool = False
    """It names a URL for a repository elsewhere, such as a clone in the temporary folder."""


def git_use(text: str, root: Path, *, has_stash: bool = False) -> GitUse:
    """`has_stash`: the latest stash is the sandbox's. Any other is part of the repository."""
    if not _MENTIONS_GIT.search(text):
        return GitUse()
    from .reader import read_line  # the parser is slow to load

    commands = read_line(text, root).commands
    calls = git_calls(commands)
    by_default = not _MENTIONS_TEMPORARY.search(text)
    here = [call for call in calls if call.is_in(root, if_unknown=by_default)]
    uses_github = any(command.program == "gh" for command in commands)
    changes_repository = any(call.changes_repository for call in here)
    stashes, takes_stash = 0, False
    for action in (call.action(1) for call in here):
        if action in ("stash", "stash push", "stash save"):
            stashes += 1
        elif action in ("stash pop", "stash drop", "stash clear"):
            changes_repository |= not (stashes or has_stash)
            takes_stash |= not stashes
            stashes = max(stashes - 1, 0)
        elif action == "stash apply":
            takes_stash |= not stashes
    return GitUse(
        changes_repository=changes_repository,
        reaches_remote=uses_github or any(call.reaches_remote for call in here),
        leaves_stash=stashes > 0,
        takes_stash=takes_stash,
        downloads=any(call.reaches_remote and call.names_url for call in calls if call not in here),
    )


def git_calls(commands: Sequence[Command]) -> list["GitCall"]:
    """The reader lists `git -C x push` a second time, without its first options."""
    return [
        GitCall(command)
        for command in commands
        if command.program == "git" and not (command.outer and command.outer.program == "git")
    ]


class GitCall:
    """One run of git: its subcommand, the words after that, and where it works."""

    def __init__(self, command: Command) -> None:
        self.folders: Folders = command.folders
        words = list(command.words[1:])
        while words and words[0].text.startswith("-"):
            option = words.pop(0).text
            value = words.pop(0) if words and option in GIT_OPTIONS.split() else None
            if value and option in ("-C", "--git-dir"):
                self.folders = locate(value, self.folders)
            elif option.startswith("--git-dir="):
                path = option.removeprefix("--git-dir=")
                self.folders = locate(Word(path, path), self.folders)
        self.name = words.pop(0).text if words else ""
        self.arguments = words
        self.options, self.operands, self.paths = _split(self.name, words)
        new_folder = {"init": self.operands, "clone": self.operands[1:]}.get(self.name)
        if new_folder:
            self.folders = locate(new_folder[-1], self.folders)

    def is_in(self, root: Path, *, if_unknown: bool) -> bool:
        if self.folders is None:
            return if_unknown
        return all(Path(os.path.realpath(one)).is_relative_to(root) for one in self.folders)

    @property
    def names_url(self) -> bool:
        return any(_URL.match(operand.text) for operand in self.operands)

    @property
    def reaches_remote(self) -> bool:
        return not self._asks_for_help and bool(_REMOTE_ACTIONS.match(self.action(2)))

    @property
    def changes_repository(self) -> bool:
        options, operands = self.options, self.operands
        if self._asks_for_help or (self.name == "commit" and "--dry-run" in options):
            return False
        match self.name:
            case "branch" if any(map(_CHANGES_BRANCH.fullmatch, options)):
                return True
            case "branch" | "tag":
                return bool(operands) and not any(map(_LISTS_REFS.fullmatch, options))
            case "checkout" if any(map(_SWITCHES.fullmatch, options)):
                return True
            case "checkout" | "reset":
                return self._moves_head()
            case "cherry-pick" | "revert":
                return not options & {"-n", "--no-commit"}
            case "config":
                return self._sets_config()
            case "symbolic-ref":
                return len(operands) > 1
            case name:
                return bool(
                    _ALWAYS_CHANGE.fullmatch(name) or _CHANGING_ACTIONS.fullmatch(self.action(1))
                )

    @property
    def _asks_for_help(self) -> bool:
        return bool(self.options & {"-h", "--help"})

    def action(self, operands: int) -> str:
        return " ".join([self.name, *(word.text for word in self.operands[:operands])])

    def _moves_head(self) -> bool:
        """Whether it names another commit and no file."""
        if self.paths or len(self.operands) != 1 or self.options & {"--ours", "--theirs"}:
            return False
        [target] = self.operands
        if target.text in ("HEAD", "@"):
            return False
        if not target.known:
            return target.computed  # else it is a glob
        return not any(map(os.path.lexists, locate(target, self.folders) or ()))

    def _sets_config(self) -> bool:
        if self.options & {"--global", "--system", "--file", "-f"}:
            return False
        words = self.options | {word.text for word in self.operands[:1]}
        names = {word.removeprefix("--") for word in words}
        if any(name.startswith("get") for name in names):
            return False
        return len(self.operands) > 1 or bool(names & {"unset", "unset-all", "remove-section"})


def _split(subcommand: str, words: Sequence[Word]) -> tuple[set[str], list[Word], list[Word]]:
    """The names of the options, the operands, and the paths after `--`."""
    options: set[str] = set()
    operands: list[Word] = []
    rest = iter(words)
    for word in rest:
        if word.text == "--":
            break
        if word.text == "-" or not word.text.startswith("-"):
            operands.append(word)
            continue
        if word.text.startswith("--"):
            options.add(word.text.partition("=")[0])
            value_follows = bool(_TAKES_A_VALUE.fullmatch(word.text))
        else:
            letters = word.text[1:]
            valued = _LETTERS_WITH_A_VALUE.get(subcommand, "")
            end = next((count for count, one in enumerate(letters, 1) if one in valued), None)
            options.update(f"-{letter}" for letter in letters[:end])
            value_follows = end == len(letters)
        if any(UNKNOWN in option for option in options) or (
            value_follows and (value := next(rest, None)) and may_split(value)
        ):
            operands.append(ANYTHING)
    return options, operands, list(rest)
