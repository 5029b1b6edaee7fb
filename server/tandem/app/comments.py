"""The user's hand in the staged edits: comments on their lines, and edits of their own."""

from tandem.errors import ConfigError, Refused
from tandem.journal.chat import Chat
from tandem.journal.questions_and_queue import Mailbox
from tandem.policy.policy import Policy
from tandem.wording import counted
from tandem.workspace.disk.files import FileState
from tandem.workspace.stage import Stage
from tandem.workspace.text.lines import Lines, with_lf
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError, clip

from .events import Queued

SEND_COMMENTS = "See my comments."
_QUOTED_BYTES = 1_000


async def keep_comment(
    chat: Chat,
    view: ProjectView,
    policy: Policy,
    name: str,
    line: int,
    text: str,
    quote: str | None,
) -> Queued:
    """`line` counts from 0. `quote` is the line of a diff, with its sign, that the user saw."""
    path = view.locate(name)
    name, entry = view.name_of(path), view.stage.get(path)
    if (entry and not (entry.new and not entry.new.link)) or quote == "":
        place, about = name, name
    else:
        lines = Lines.of(await view.read(path)).texts if quote is None else []
        if quote is None and line >= len(lines):
            raise ConfigError(f"line: {name} has only {counted(len(lines), 'line')}.")
        place, about = f"{name}:{line + 1}", f"{name}, line {line + 1}"
        quote = quote or f" {lines[line]}"
    is_quoted = bool(quote) and policy.may_read(path)
    if quote and is_quoted:
        verb = "where you removed" if quote.startswith("-") else "which reads"
        about += f", {verb}:\n{clip(quote[1:], _QUOTED_BYTES)}\nThey say"
    said = f"{place}: {text}"
    sources = [str(path)] if is_quoted else []
    await Mailbox(chat).post(f"[The user comments on {about}:]\n{text}", [said], sources)
    return Queued(said, path=name, line=line)


async def stage_own_edit(chat: Chat, view: ProjectView, name: str, seen: str, edited: str) -> None:
    """The user turned `seen` into `edited`. That is merged with what has changed since."""
    path = view.locate(name)
    name, now = view.name_of(path), (await view.read_layers_of([path])).get(path)
    if not (now and now.entry and now.state):
        raise Refused(f"No text is staged for {name}.")
    if now.conflict:
        raise Refused(f"Settle the conflict in {name} first.")
    versions: list[FileState | None] = []
    for text in (seen, edited):  # as Write would store them, in the file's encoding and line ends
        trial = view.with_stage(Stage(view.stage))
        await trial.write(path, with_lf(text))
        versions.append((await trial.read_layers_of([path]))[path].state)
    try:
        await view.stage_command_write(path, *versions)
    except ToolError:
        raise Refused(f"Those lines of {name} have changed since they were shown.") from None
    await Mailbox(chat).post(f"[The user has changed your staged edits to {name}.]")
