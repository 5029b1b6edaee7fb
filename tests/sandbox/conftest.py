import asyncio
import os
import subprocess
import sys

import psutil
import pytest

from kit import needs
from tandem.sandbox.overlay.probe import probe
from tandem.sandbox.shell import ProjectShell
from tandem.sandbox.unsandboxed.write_out import WriteOut
from tandem.workspace.editor.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView


class Project:
    """A scratch project and its shell. Names with "secret" are unreadable, "locked" unwritable."""

    def __init__(self, base, bwrap):
        self.base, self.bwrap = base, bwrap
        self.scratch, self.record = base / "state/scratch", base / "state/record"
        self.allowed, self.agrees, self.asked, self.readable = True, True, [], []
        self.warnings = []
        self._shell = None
        self.move_to(base / "project")

    def move_to(self, root):
        root.mkdir(parents=True, exist_ok=True)
        self.root = root
        self.view = ProjectView(root, Buffers(), Stage())
        self.end_run()

    @property
    def shell(self):
        self._shell = self._shell or ProjectShell(
            self.view,
            bwrap=self.bwrap,
            scratch=self.scratch,
            write_out=WriteOut(
                self.view,
                self.record,
                allowed=self.allowed,
                consent=self._consent,
                warn=self.warnings.append,
            ),
            readable=self.readable,
            hidden=[self.base / "state"],
            may_read=self.may_read,
            may_write=self.may_write,
        )
        return self._shell

    def may_read(self, path):
        return "secret" not in self.view.name_of(path)

    def may_write(self, path):
        return "locked" not in self.view.name_of(path)

    async def _consent(self, paths):
        self.asked.append(paths)
        return self.agrees

    def end_run(self):
        if self._shell:
            self._shell.close()
        self._shell = None

    def save(self, files, under=None):
        for name, text in files.items():
            path = (under or self.root) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def type(self, name, text):
        self.view.buffers.set((self.root / name).as_uri(), text, 1)

    async def stage(self, name, text):
        path = self.root / name
        await (self.view.delete(path) if text is None else self.view.write(path, text))

    async def staged(self):
        changes = (await self.view.pending()).changes
        return {self.view.name_of(c.path): c.new and c.new.data.decode() for c in changes}

    def disk(self):
        """Every file's text, and None for each folder."""
        paths = (path for path in self.root.rglob("*") if ".git" not in path.parts)
        return {self.view.name_of(p): None if p.is_dir() else p.read_text() for p in paths}

    def git(self, *arguments, cwd=None):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
        command = [needs.program("git"), *identity, *arguments]
        subprocess.run(command, cwd=cwd or self.root, check=True, capture_output=True)

    def commit_all(self, cwd=None):
        for arguments in (["init"], ["add", "-A"], ["commit", "-m", "first"]):
            self.git(*arguments, cwd=cwd)

    async def run(self, command, seconds=30, **options):
        return await self.shell.run(command, seconds, **options)

    async def out(self, command, **options):
        done = await self.run(command, **options)
        assert done.code == 0, done
        return done.output

    @property
    def nap(self):
        """A long sleep that no other test runs."""
        return f"sleep 60.{os.getpid()}{id(self)}"

    async def paused(self, before, after="true", **options):
        """Start a command, and return its task once it has done `before`. `go_on` lets it end."""
        task = asyncio.create_task(self.run(f"{before}; {self.nap}; {after}", **options))
        await self.until(self.nappers)
        return task

    def go_on(self):
        for process in self.nappers():
            process.kill()

    def nappers(self):
        processes = psutil.process_iter(["cmdline"])
        return [process for process in processes if process.info["cmdline"] == self.nap.split()]

    @staticmethod
    async def until(condition):
        async with asyncio.timeout(20):
            while not condition():
                await asyncio.sleep(0.01)


@pytest.fixture(scope="session")
def bwrap(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the sandbox needs Linux")
    found = asyncio.run(probe(tmp_path_factory.mktemp("root"), tmp_path_factory.mktemp("scratch")))
    return found.bwrap or needs.missing(f"a sandbox ({found.problem})")


@pytest.fixture
def boxed(tmp_path, bwrap):
    project = Project(tmp_path, bwrap)
    yield project
    project.end_run()


@pytest.fixture
def plain(tmp_path):
    return Project(tmp_path, None)


@pytest.fixture(params=["boxed", "plain"])
def either(request):
    return request.getfixturevalue(request.param)
