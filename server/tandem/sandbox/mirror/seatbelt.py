"""Confines a command on macOS. This has not been run there: the probe checks it before each use."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from .confinement import DEVICES, Grants

PROGRAM = "/usr/bin/sandbox-exec"

# Later rules override earlier ones. `file-write*` includes modes, owners, times and attributes.
# `(deny default)` leaves `process-info*` allowed. Either `pidinfo` or `kern.procargs` is enough to
# read another process's environment, which may hold provider keys.
_BASE = """\
(version 1)
(deny default)
(allow process-fork process-exec)
(deny process-info-pidinfo)
(allow process-info-pidinfo (target same-sandbox))
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem ipc-posix-shm)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.notification_center"))
(allow system-socket (socket-domain AF_UNIX))
(allow file-read*)"""
_NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.networkd")
  (global-name "com.apple.trustd.agent"))"""


class Seatbelt:
    """Implements `Confinement`."""

    name = "Seatbelt"
    has_loopback = False

    @property
    def gaps(self) -> list[str]:
        return [
            "listing your processes",
            "using shared memory",
            "leaving a detached process running, still confined",
        ]

    def request(self, program: Sequence[str], grants: Grants) -> Mapping[str, object]:
        rules, parameters = [_BASE], list[str]()

        def add(rule: str, path: Path | str) -> None:
            """Paths are parameters, so that none can be read as a rule."""
            name = f"PATH{len(parameters)}"
            rules.append(f'({rule} (subpath (param "{name}")))')
            parameters.append(f"-D{name}={path}")

        for path, mount in sorted(grants.machine.places.items()):  # the deepest come last
            add(f"{'allow' if mount.shows else 'deny'} file-read*", path)
        for path in grants.readable:
            add("allow file-read*", path)
        for path in (*DEVICES, "/dev/fd"):
            add("allow file-read* file-write-data", path)
        for path in grants.writable:
            add("allow file-read* file-write* network-bind network-inbound network-outbound", path)
        # Resolving a path needs the status of each folder above it.
        rules.append("(allow file-read-metadata)")
        profile = "\n".join([*rules, _NETWORK] if grants.network else rules)
        return {"command": [PROGRAM, "-p", profile, *parameters, "--", *program]}
