"""Fail, kill or race a write at each of its system calls, and see that no bytes are lost."""

import errno
import io
import itertools
import os
import resource
import struct
import sys
from contextlib import contextmanager, suppress

import pytest

from tandem.workspace.disk import syscalls
from tandem.workspace.disk.files import FileState, read_state, write_state
from tandem.workspace.disk.replace import Changed, recover, replace_file

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's system calls")

# Larger than Python's buffer, so that each write reaches the file at once.
OLD, LONGER, SHORTER = (
    FileState(b"old\n" * 5000),
    FileState(b"longer\n" * 6000),
    FileState(b"s\n" * 5000),
)
LINK = FileState(b"elsewhere", link=True)
CHANGES = {
    "replace": (OLD, LONGER),
    "create": (None, LONGER),
    "delete": (OLD, None),
    "chmod": (OLD, FileState(OLD.data, 0o755)),
    "to a link": (OLD, LINK),
    "from a link": (LINK, OLD),
    "hard link grows": (OLD, FileState(LONGER.data, 0o755)),
    "hard link shrinks": (OLD, SHORTER),
}
NOT_SYSTEM_CALLS = {"fspath", "_path_normpath", "_path_splitroot_ex", "fileno", "strerror"}


class Killed(BaseException):
    """Nothing catches this, so nothing is cleaned up."""


class File:
    def __init__(self, base, change):
        self.old, self.new = CHANGES[change]
        self.root, self.records = base / "project", base / "records"
        self.path = self.root / ("a" if self.old else "made/a")
        self.root.mkdir(parents=True)
        write_state(self.path, self.old)
        self.twin = base / "twin" if "hard link" in change else None
        if self.twin:
            os.link(self.path, self.twin)

    def replace(self):
        replace_file(self.path, self.old, self.new, self.records)

    def state(self):
        """Also checks that no draft, folder or record is left over."""
        state = read_state(self.path)
        wanted = {self.path, self.path.parent} if state else {self.root}
        assert {self.root, *self.root.rglob("*")} == {self.root, *wanted}
        assert not list(self.records.glob("intent-*"))
        return state


@contextmanager
def before_system_call(number, action):
    """The list that this gives is empty if there were not that many calls."""
    calls, reached = itertools.count(), []

    def profile(frame, event, function):
        if event == "c_call":
            owner = getattr(function, "__self__", None)
            system = function.__module__ in ("posix", "fcntl", "io", "_io")
            counts = system or isinstance(owner, io.IOBase)
            counts = counts and function.__name__ not in NOT_SYSTEM_CALLS
        else:  # a call through ctypes has no event of its own
            counts = event == "call" and frame.f_code is syscalls._rename.__code__
        if counts and next(calls) == number:
            reached.append(number)
            action()

    sys.setprofile(profile)
    try:
        yield reached
    finally:
        sys.setprofile(None)


def at_each_system_call(base, change, action):
    """Gives each file, and what its write raised."""
    for number in itertools.count():
        file, raised = File(base / str(number), change), None
        try:
            with before_system_call(number, lambda file=file: action(file)) as reached:
                file.replace()
        except (OSError, Killed) as error:
            raised = error
        if not reached:
            assert number > 15 and raised is None and file.state() == file.new
            return
        yield file, raised


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", os.fstat)


@pytest.fixture(params=["with renameat2", "without"])
def any_system(request, monkeypatch):
    if request.param == "without":
        monkeypatch.setattr(syscalls, "_renameat2", lambda: None)


@pytest.mark.parametrize("change", CHANGES)
def test_a_failure_leaves_the_old_file_or_is_a_success(tmp_path, change, any_system):
    def fail(file):
        raise OSError(errno.EIO, "injected")

    for file, raised in at_each_system_call(tmp_path, change, fail):
        if not raised:  # removing the record may be what failed
            assert recover(file.records) == []
        assert file.state() == (file.old if raised else file.new)
        assert not file.twin or file.twin.samefile(file.path)


@pytest.mark.parametrize("change", CHANGES)
def test_a_kill_is_repaired(tmp_path, change, any_system):
    def kill(file):
        raise Killed

    for file, _ in at_each_system_call(tmp_path, change, kill):
        recover(file.records)
        assert file.state() in (file.old, file.new)
        assert not file.twin or file.twin.samefile(file.path)


@linux
@pytest.mark.parametrize("how", ["in place", "by renaming"])
@pytest.mark.parametrize("change", ["replace", "create", "delete", "to a link", "hard link grows"])
def test_a_save_at_any_moment_survives(tmp_path, change, how):
    waiting = []

    def save(file):
        file.path.parent.mkdir(exist_ok=True)
        if how == "by renaming" or file.path.is_symlink():
            write_state(file.path, FileState(b"mine"))
            return
        try:
            handle = os.open(file.path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK)
        except BlockingIOError:  # an editor would wait here until the write is done
            waiting.append(file)
        else:
            os.write(handle, b"mine")
            os.close(handle)

    for file, raised in at_each_system_call(tmp_path, change, save):
        assert file.state().data == (file.new.data if file in waiting else b"mine")
        assert raised is None or isinstance(raised, Changed)


@linux
def test_a_save_that_has_only_opened_the_file_is_not_lost(tmp_path):
    writers = {}

    def begin(file):
        with suppress(BlockingIOError):  # an editor would wait, and so open it a moment later
            writers[file] = os.open(file.path, os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK)

    for file, _ in at_each_system_call(tmp_path, "replace", begin):
        if file in writers:
            os.write(writers[file], b"mine")
            os.close(writers[file])
            assert file.state().data in (OLD.data + b"mine", LONGER.data + b"mine")


def test_a_hard_linked_file_that_cannot_grow_is_unharmed(tmp_path):
    file = File(tmp_path, "hard link grows")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk():
        if any(b'"in_place": true' in each.read_bytes() for each in file.records.glob("*")):
            resource.setrlimit(resource.RLIMIT_FSIZE, (len(OLD.data) + 100, limits[1]))

    sys.setprofile(lambda frame, event, function: function is open and fill_the_disk())
    try:
        with pytest.raises(OSError, match="too large"):
            file.replace()
    finally:
        sys.setprofile(None)
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert file.state() == OLD == read_state(file.twin)


def test_a_half_written_file_that_was_edited_since_is_left_alone(tmp_path, monkeypatch):
    file = File(tmp_path, "hard link grows")

    def kill(*arguments):
        raise Killed

    with monkeypatch.context() as patch, suppress(Killed):
        patch.setattr(os, "chmod", kill)
        file.replace()
    file.path.write_bytes(b"mine")
    [notice] = recover(file.records)
    with open(notice.removesuffix(".").split(" is in ")[1], "rb") as copy:
        assert (file.state().data, copy.read()) == (b"mine", OLD.data)


def acl(user):
    """Linux's form of `user::rw-, user:USER:r--, group::r--, mask::r--, other::r--`."""
    entries = [(1, 6, -1), (2, 4, user), (4, 4, -1), (16, 4, -1), (32, 4, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def metadata(path):
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_mode, status.st_uid, status.st_gid, attributes


@linux
@pytest.mark.parametrize("own_acl", [True, False])
@pytest.mark.parametrize("permitted", [True, False])
def test_metadata_is_kept(tmp_path, monkeypatch, own_acl, permitted):
    file = File(tmp_path, "replace")
    os.setxattr(file.root, "system.posix_acl_default", acl(1234))
    os.setxattr(file.path, "user.note", b"mine")
    if own_acl:
        os.setxattr(file.path, "system.posix_acl_access", acl(4321))
    if os.geteuid() == 0:
        os.chown(file.path, 1000, 1001)
    before, inode = metadata(file.path), file.path.stat().st_ino

    def refuse(*arguments, **options):
        raise PermissionError(errno.EPERM, "injected")

    if not permitted:
        monkeypatch.setattr(os, "setxattr", refuse)
    file.replace()
    assert (file.state(), metadata(file.path)) == (LONGER, before)
    assert (file.path.stat().st_ino != inode) == permitted


def test_a_read_only_file_keeps_its_bytes(tmp_path):
    path, old = tmp_path / "a", FileState(b"old", 0o444)
    write_state(path, old)
    for new in (FileState(b"new", 0o444), LINK):
        with pytest.raises(PermissionError, match="read-only"):
            replace_file(path, old, new, tmp_path / "records")
    # An undo of a change that made the file read-only has to work.
    replace_file(path, old, FileState(b"new", 0o644), tmp_path / "records")
    assert path.read_bytes() == b"new"
