"""The table of commands. An entry here, and a function of its name in `functions.py`, make one.

The language server and the command line read it as they start, so it imports next to nothing.
"""

from typing import Literal

from tandem.frozen import Frozen

Fit = Literal[
    "latest",
    "running",
    "paused",
    "asking",
    "waiting",
    "planned",
    "with jobs",
    "staged",
    "undoable",
    "decided",
    "with findings",
    "project",
]
OF_A_RUN: tuple[Fit, ...] = ("running", "paused", "asking", "waiting", "with jobs")
"""A chat that fits one of these may be running in another process."""


class Word(Frozen):
    """One of a command's arguments, as it is typed after `/NAME` or `tandem NAME`."""

    field: str
    shown: str
    kind: Literal["word", "text", "file", "files", "switch"] = "word"
    optional: bool = True
    flag: str = ""
    """The command line takes it after this flag. A chat also takes it by its position."""

    def usage(self, *, with_flag: bool = False) -> str:
        if self.kind == "switch":
            return f"[{self.flag}]"
        usage = f"{self.shown}…" if self.kind == "files" else self.shown
        if with_flag and self.flag:
            usage = f"{self.flag} {usage}"
        return f"[{usage}]" if self.optional else usage


class Command(Frozen):
    help: str
    fits: Fit = "latest"
    """Which chat it goes to if none is named. Failing such a one, it goes to the latest.

    One for the `project` needs no chat.
    """
    words: tuple[Word, ...] = ()
    is_request: bool = False
    """Over LSP it is the request `tandem/NAME`, and not the command `tandem.NAME`."""
    slash: str = ""
    """Its name in a chat, where its own is taken, or is one that users give their commands."""

    @property
    def takes_text(self) -> bool:
        return any(word.kind == "text" for word in self.words)

    @property
    def usage(self) -> str:
        """What follows `/NAME`. Before free text, other words need their flags."""
        return " ".join(
            word.usage(with_flag=self.takes_text and word.kind != "text") for word in self.words
        )


_TEXT = Word("text", "TEXT", "text", optional=False)
_OPTIONAL_TEXT = Word("text", "TEXT", "text")
_FILES = Word("paths", "FILE", "files")
_JOB = Word("job", "JOB")
_FINDING = Word("finding", "NUMBER")

COMMANDS = {
    "status": Command("Say what the chat is doing, and what it waits for", "running"),
    "steer": Command("Add to the running task at its next step", "running", (_TEXT,)),
    "unqueue": Command(
        "Take back a message that the model has yet to get; by default the latest",
        "running",
        (_OPTIONAL_TEXT,),
    ),
    "answer": Command(
        "Answer the model's question",
        "asking",
        (Word("question", "QUESTION", flag="--question"), _TEXT),
    ),
    "approve": Command(
        "Answer an approval, by default with `Allow once`",
        "waiting",
        (Word("request", "REQUEST"), Word("choice", "CHOICE", flag="--choice")),
    ),
    "deny": Command(
        "Refuse an approval, and perhaps say what to do instead",
        "waiting",
        (Word("request", "REQUEST", flag="--request"), _OPTIONAL_TEXT),
    ),
    "rules": Command("List the rules that `Always allow` has saved", "project", is_request=True),
    "revoke": Command(
        "Withdraw a saved rule, by its number or its text",
        "project",
        (Word("text", "RULE", "text", optional=False),),
    ),
    "pause": Command("Hold the run before its next step", "running"),
    "resume": Command("Go on with a paused, parked or crashed run", "paused"),
    "cancel": Command("Stop the run now, and keep its edits", "running"),
    "proceed": Command("Carry out the plan, perhaps with changes", "planned", (_OPTIONAL_TEXT,)),
    "compact": Command(
        "Have the model summarize the chat, to make room",
        words=(Word("text", "TEXT", "text", flag="--focus"),),
    ),
    "context": Command("Show what fills the model's window"),
    "rename": Command("Give the chat a title", words=(_TEXT,)),
    "export": Command(
        "Write the chat to a new Markdown file", words=(Word("path", "FILE", "file"),)
    ),
    "jobs": Command("List the background jobs", "with jobs", is_request=True),
    "output": Command("Show what a job has printed", "with jobs", (_JOB,), is_request=True),
    "stop": Command("Stop a background job", "with jobs", (_JOB,)),
    "diff": Command("Show the staged edits as a patch", "staged", (_FILES,)),
    "apply": Command(
        "Take the staged edits",
        "staged",
        (_FILES, Word("packages", "", "switch", flag="--packages")),
    ),
    "verify": Command(
        "Test what Apply would give now, and perhaps keep those tests as `verify`",
        "staged",
        (Word("keep", "", "switch", flag="--keep"),),
    ),
    "review": Command(
        "Have a model review the staged edits, else the uncommitted changes, or a branch",
        words=(Word("base", "REF", flag="--base"),),
        slash="code-review",
    ),
    "findings": Command("List the open findings", "with findings", is_request=True),
    "fix": Command(
        "Have a finding fixed, or all of them", "with findings", (_FINDING,), slash="fix-findings"
    ),
    "dismiss": Command("Drop a finding, or all of them", "with findings", (_FINDING,)),
    "comment": Command(
        "Keep a remark on a staged line for the next prompt",
        "staged",
        (
            Word("path", "FILE", "file", optional=False, flag="--file"),
            Word("line_number", "LINE", optional=False, flag="--line"),
            _TEXT,
        ),
    ),
    "swap": Command("Take this attempt in place of the one that is applied", "staged"),
    "discard": Command("Drop the staged edits", "staged", (_FILES,)),
    "resolve": Command(
        "Settle a file's conflict with your lines, Tandem's, or both between markers",
        "staged",
        (
            Word("path", "FILE", "file", optional=False),
            Word("choice", "mine|theirs|markers", optional=False, flag="--take"),
        ),
    ),
    "undo": Command(
        "Take back what was last applied, or only stage that",
        "undoable",
        (_FILES, Word("stage", "", "switch", flag="--stage")),
    ),
    "restore": Command("Stage again what was last discarded, undone or lost", "decided"),
    "rewind": Command(
        "Start a new chat from before a run, or from after one of its steps",
        words=(
            Word("run", "RUN", optional=False, flag="--run"),
            Word("step", "STEP", flag="--step"),
        ),
    ),
}


def slash_names() -> dict[str, str]:
    """What is typed after the slash in a chat, with the name of that command."""
    return {each.slash or name: name for name, each in COMMANDS.items()}
