"""Turns the project's paths into the copy's, and back.

A path that is missed leads to the real project, which commands cannot read. So they fail, and never
test the disk's code in place of the stage's.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

LARGEST_TEXT = 4 * 2**20

# The files in which installers and build tools record where the project is.
_RECORDS_PATHS = re.compile(
    r"""(?:^|/) (?:
        \.?bin/[^/]+ | [^/]+\.(?:pth|egg-link) | _*editable_[^/]+\.py | direct_url\.json
      | pyvenv\.cfg | \.modules\.yaml | \.pnpm-workspace-state[^/]* | CMakeCache\.txt
      | cmake_install\.cmake | CTestTestfile\.cmake | CMakeFiles/.+ | build\.ninja
    )$""",
    re.VERBOSE,
)
_BEFORE = rb"(?:(?<![\w./~})-])|(?<=file://)|(?<=-[IL]))"
_AFTER = rb"(?![\w-]|\.\w)"


class Relocation:
    def __init__(self, root: Path, copy: Path, others: Mapping[Path, Path]) -> None:
        """`others` are more folders that commands have in another place."""
        self._root = root
        forward = {os.fsencode(real): os.fsencode(p) for real, p in {root: copy, **others}.items()}
        self._forward = _Replacer(forward, _BEFORE)
        self._backward = _Replacer({place: real for real, place in forward.items()}, b"")

    def to_copy(self, data: bytes) -> bytes:
        return self._forward.replace(data)

    def to_real(self, data: bytes) -> bytes:
        return self._backward.replace(data)

    def text_to_copy(self, text: str) -> str:
        return self.to_copy(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def text_to_real(self, text: str) -> str:
        return self.to_real(text.encode()).decode(errors="replace")

    def applies_to(self, name: str, *, by_command: bool) -> bool:
        """Whether a file's paths are to be turned into the copy's.

        A short root, such as `/app`, also occurs in text that has nothing to do with it.
        """
        return (by_command and len(self._root.parts) > 3) or bool(_RECORDS_PATHS.search(name))

    def link_to_copy(self, name: str, target: str) -> str:
        """A relative link that leaves the project would lead nowhere from the copy."""
        if os.path.normpath(os.path.join(os.path.dirname(name), target)).split("/")[0] == "..":
            target = os.path.normpath(self._root / os.path.dirname(name) / target)
        return os.fsdecode(self.to_copy(os.fsencode(target)))


class _Replacer:
    def __init__(self, paths: Mapping[bytes, bytes], before: bytes) -> None:
        self._paths = paths
        choices = b"|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
        self._pattern = re.compile(b"%b(?:%b)%b" % (before, choices, _AFTER))

    def replace(self, data: bytes) -> bytes:
        if not any(path in data for path in self._paths):
            return data
        return self._pattern.sub(lambda match: self._paths[match[0]], data)
