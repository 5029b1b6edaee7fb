"""The commands, and the requests beyond standard LSP: the table's, and those of an editor alone."""

from tandem.app.commands.table import COMMANDS, Command

EDITOR_COMMANDS = {
    "run": Command("Start a run"),
    "ask": Command("Start a run in mode `read`"),
    "send": Command("Answer the run's question, steer the run, or start the next: whichever fits"),
    "new": Command("Open the page of a new chat"),
    "show": Command("Open the chat's page, what its job has printed, or a job's address"),
    "chats": Command("List the project's chats", is_request=True),
    "state": Command("Give the chat as it is shown", is_request=True),
    "transcript": Command("Give the chat's recorded events", is_request=True),
    "changes": Command("Give the staged edits, by file and hunk", is_request=True),
    "contents": Command("Give the two sides of a staged file", is_request=True),
    "edit": Command("Change the staged text of a file"),
    "settings": Command("Give the settings of the next run", is_request=True),
    "models": Command("List the models that the present keys reach", is_request=True),
    "commands": Command("List the user's own commands and skills", is_request=True),
    "providers": Command("List the providers, and which have a key", is_request=True),
}
"""Each is a method in `chats/commands.py`."""


def wire_names() -> dict[str, str]:
    """Each name as the editor sends it, with the name that it has here."""
    return {
        f"tandem/{name}" if command.is_request else f"tandem.{name}": name
        for name, command in (EDITOR_COMMANDS | COMMANDS).items()
    }
