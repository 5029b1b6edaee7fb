"""A glob as a model means it, where git would read it more narrowly."""

import re
from itertools import product

from tandem_tools.contract import ToolError

from .globs import compile_glob
from .similar_names import as_it_looks

_MOST_BRACKETED_NAMES = 6


class NameFilter:
    """`[id]` also matches a name that is really `[id]`, and a name matches as it looks."""

    def __init__(self, *globs: str) -> None:
        self._patterns: list[re.Pattern[str]] = []
        self.fault: ToolError | None = None
        """Why the first glob is not valid as git reads it, to be raised if nothing is found."""
        for number, glob in enumerate(r for each in globs for r in _readings(each)):
            try:
                self._patterns.append(compile_glob(glob))
            except ValueError as error:
                if number == 0:
                    self.fault = ToolError(f"The glob is not valid: {error}.")
        if self.fault and not self._patterns:
            raise self.fault

    def matches(self, name: str) -> bool:
        if any(pattern.fullmatch(name) for pattern in self._patterns):
            return True
        looks = as_it_looks(name)
        return looks != name and any(pattern.fullmatch(looks) for pattern in self._patterns)


def _readings(glob: str) -> list[str]:
    names = [(name, re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", name)) for name in glob.split("/")]
    if sum(name != literal for name, literal in names) <= _MOST_BRACKETED_NAMES:
        spellings = product(*(dict.fromkeys(pair) for pair in names))
    else:
        spellings = zip(*names, strict=True)
    readings = ["/".join(spelling) for spelling in spellings]
    return list(dict.fromkeys([*readings, *map(as_it_looks, readings)]))
