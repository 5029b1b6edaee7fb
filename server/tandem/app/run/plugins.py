"""Tools from other packages, found by entry point."""

import logging
from dataclasses import field
from importlib.metadata import entry_points
from typing import Any, cast

from tandem.frozen import Frozen
from tandem_tools.contract import Tool

GROUP = "tandem.tools"

log = logging.getLogger(__name__)


class Plugins(Frozen):
    tools: list[Tool[Any]] = field(default_factory=list[Tool[Any]])
    problems: list[str] = field(default_factory=list[str])


def load_plugins() -> Plugins:
    """Each entry point names a class, or a function, that makes a tool from no arguments."""
    plugins = Plugins()
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        try:
            made = entry.load()()
            if not isinstance(made, Tool):
                raise TypeError(f"{entry.value} does not make a Tool")
            tool = cast(Tool[Any], made)
            tool.schema()
            plugins.tools.append(tool)
        except Exception as error:
            log.exception("the plugin %s failed to load", entry.name)
            plugins.problems.append(f"The tool plugin {entry.name} is left out: {error}")
    return plugins
