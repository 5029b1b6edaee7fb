"""What goes with the line being typed: its completions, its history, and the images it names."""

import os
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory

from tandem.app.engine import EXPLAINED
from tandem.app.present.following import matching
from tandem.key_redaction import redact
from tandem.wording import one_line, well_formed

_MENTION = re.compile(r"(?:^|\s)@(\S*)$")
_COMMAND = re.compile(r"/(\S*)(?:(?: +\S+)*? +(\S*))?")
_IMAGE_SUFFIX = re.compile(r"\.(?:png|jpe?g|gif|webp)(?![a-z\d])", re.IGNORECASE)
# Only ASCII can join it to an earlier word, since Chinese and Japanese have no spaces.
_NAME_START = re.compile(r"""(?<![\w./:~\\-])(?:@["']?|(?=file://|~?/|[A-Za-z]:\\))""", re.ASCII)
_QUOTED_QUOTE = re.compile(r"""'(\\'|"'")'""")
_LONGEST_NAME = 1_000


class DraftCompleter(Completer):
    def __init__(
        self,
        commands: Callable[[], Awaitable[Mapping[str, str]]],
        arguments: Callable[[str], Awaitable[Sequence[str]]],
        files: Callable[[], Awaitable[Sequence[str]]],
    ) -> None:
        """`commands` gives each name with its description, `arguments` those of one command."""
        self._commands, self._arguments, self._files = commands, arguments, files

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterable[Completion]:
        """prompt_toolkit's buffers use only the asynchronous form."""
        return ()

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        with suppress(*EXPLAINED):  # sending the draft reports it
            for completion in await self._complete(document.text_before_cursor):
                yield completion

    async def _complete(self, text: str) -> list[Completion]:
        if mention := _MENTION.search(text[-500:]):
            return _matching(mention[1], await self._files(), {})
        if not (len(text) < 500 and (command := _COMMAND.fullmatch(text))):
            return []
        if command[2] is None:
            commands = await self._commands()
            return _matching(command[1], [*commands], commands)
        return _matching(command[2], await self._arguments(command[1]), {})


def _matching(typed: str, names: Sequence[str], about: Mapping[str, str]) -> list[Completion]:
    return [
        Completion(_quoted(name), -len(typed), name, one_line(about.get(name, "")))
        for name in matching(typed, names)
    ]


def _quoted(name: str) -> str:
    return f'"{name}"' if " " in name else name


class InputHistory(FileHistory):
    def __init__(self, path: Path, secrets: Sequence[str]) -> None:
        super().__init__(path)
        self._path, self._secrets = path, secrets

    def store_string(self, string: str) -> None:
        with suppress(OSError):  # the journal is on the same disk, and reports the cause
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            super().store_string(redact(well_formed(string), self._secrets))


def named_images(prompt: str, folders: Sequence[Path]) -> list[Path]:
    """A relative name is looked for in each of `folders`. One that is no file stays plain text."""
    images: list[Path] = []
    for suffix in _IMAGE_SUFFIX.finditer(prompt):
        line = prompt[max(suffix.start() - _LONGEST_NAME, 0) : suffix.end()].rpartition("\n")[2]
        written = (line[start.end() :] for start in _NAME_START.finditer(line))
        names = (name for each in written for name in _readings(each))
        places = (folder / name for name in names for folder in folders)
        images += islice(filter(os.path.isfile, places), 1)
    return list(dict.fromkeys(images))


def _readings(written: str) -> list[str]:
    """Terminals drop a file as an address, in quotes, with backslashes, or just as it is named."""
    if written.startswith("file://"):
        from urllib.request import url2pathname

        return [url2pathname(urlsplit(written).path)]
    unescaped = re.sub(r"\\(.)", r"\1", _QUOTED_QUOTE.sub("'", written))
    return [os.path.expanduser(name) for name in (written, unescaped)]
