"""What Apple's developer tools need in order to work under Seatbelt. It has not been run there."""

import os
import re
import subprocess
from contextlib import suppress
from functools import cached_property

_SHIMS = "/usr/bin"
_SECONDS = 10
# SwiftPM puts manifests in a sandbox of its own, and one Seatbelt cannot be inside another.
# This is one line, so that errors still have the command's own line numbers.
_SWIFT = (
    'swift() { case "$1" in build|test|run|package) '
    'command swift "$1" --disable-sandbox "${@:2}";; *) command swift "$@";; esac; }; '
)


class DeveloperTools:
    """`git`, `make` and `cc` in /usr/bin are shims, which fail where they cannot write a cache."""

    def adapted(self, line: str, env: dict[str, str]) -> tuple[str, dict[str, str]]:
        """The real tools go just before the shims, so that the user's own still come first."""
        folders = env.get("PATH", "").split(":")
        if _SHIMS in folders and self._folders:
            at = folders.index(_SHIMS)
            sdk = {"SDKROOT": self._sdk} if self._sdk else {}  # which a shim would have set
            env = sdk | env | {"PATH": ":".join([*folders[:at], *self._folders, *folders[at:]])}
        return (_SWIFT + line if re.search(r"\bswift\b", line) else line), env

    @cached_property
    def _folders(self) -> list[str]:
        if not _ask("xcode-select", "--print-path"):  # xcrun would offer to install them
            return []
        found = filter(None, (_ask("xcrun", "--find", name) for name in ("git", "cc")))
        return [*dict.fromkeys(map(os.path.dirname, found))]

    @cached_property
    def _sdk(self) -> str:
        return _ask("xcrun", "--show-sdk-path")


def _ask(*words: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=True
        )
        return os.fsdecode(done.stdout).strip()
    return ""
