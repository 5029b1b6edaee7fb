"""The commands that a client offers its user, and sends back as a prompt such as `/undo`."""

from collections.abc import Sequence

from acp import schema

from tandem.app.commands.table import COMMANDS
from tandem.customizations.prompts import Prompt


def on_offer(from_files: Sequence[Prompt]) -> schema.AvailableCommandsUpdate:
    """Tandem's own, then those of the user's and the project's files."""
    offered = {each.slash or name: (each.help, each.usage) for name, each in COMMANDS.items()}
    for each in from_files:
        offered.setdefault(each.name, (each.description, each.argument_hint))
    commands = [
        schema.AvailableCommand(name=name, description=description, input=_input(hint))
        for name, (description, hint) in offered.items()
    ]
    update = "available_commands_update"
    return schema.AvailableCommandsUpdate(session_update=update, available_commands=commands)


def _input(hint: str) -> schema.AvailableCommandInput | None:
    return (
        schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint)) if hint else None
    )
