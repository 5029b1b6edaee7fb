import asyncio
import os
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager

import psutil
import pytest

from kit import needs
from kit.bystander import Bystander
from tandem.sandbox.command import Access
from tandem.sandbox.machine import MOVED_BY
from tandem.sandbox.mirror.linux import confine, landlock
from tandem.sandbox.probe import probe
from tandem.sandbox.shell import ChatShell
from tandem.workspace.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView


class Project:
    """A scratch project and its shell. Names with "secret" are unreadable, "locked" unwritable."""

    def __init__(self, base, sandbox):
        self.base, self.sandbox = base, sandbox
        self.scratch, self.record = base / "state/scratch", base / "state/record"
        self.readable, self.bundled = [], []
        self.chat = ChatShell(self.scratch, self._open_stored)
        self._shell, self._run, self._lending = None, AsyncExitStack(), asyncio.Lock()
        self._open(base / "project")

    async def move_to(self, root):
        await self.close()
        self._open(root)

    def another_chat(self):
        """On the same project. Close it when done."""
        other = Project(self.base / "other", self.sandbox)
        other._open(self.root)
        return other

    def _open(self, root):
        root.mkdir(parents=True, exist_ok=True)
        self.root = root
        self.view = ProjectView(root, Buffers(), Stage())

    @asynccontextmanager
    async def _open_stored(self):
        yield self.view

    async def shell(self):
        """That of the run, which this starts if none is going."""
        async with self._lending:
            self._shell = self._shell or await self._run.enter_async_context(self._lend())
        return self._shell

    def _lend(self):
        access = Access(
            self.readable,
            [self.base / "state"],
            self.may_read,
            self.may_write,
            self.record,
            may_read_settings=lambda path: path.suffix == ".rc",
            bundled=self.bundled,
        )
        return self.chat.lend(self.view, self.sandbox, access, lambda: Bystander(self.record))

    def may_read(self, path):
        return "secret" not in self.view.name_of(path)

    def may_write(self, path):
        return "locked" not in self.view.name_of(path)

    async def end_run(self):
        self._shell = None
        await self._run.aclose()

    async def close(self):
        await self.end_run()
        await self.chat.close()

    async def noticed(self, *names):
        (await self.shell()).noticed([self.root / name for name in names])

    async def start(self, command, **options):
        return await (await self.shell()).start(command, **options)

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
        return await (await self.shell()).run(command, seconds, **options)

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


OVERLAYS = ["overlay", "overlay with the distribution's bwrap"]
MIRRORS = ["mirror", "mirror as on Linux 6.2"]
IN_DOCKER = "mirror as on Linux 6.2, in Docker"
BACKENDS = [*OVERLAYS, *MIRRORS]


async def probe_for(variant, folder):
    (root := folder / "probed").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        if variant == OVERLAYS[1]:
            (folder / "bin").mkdir()
            (folder / "bin/bwrap").symlink_to(needs.program("distribution-bwrap"))
            patch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
        elif variant in (MIRRORS[1], IN_DOCKER) and sys.platform == "linux":
            oldest = min(landlock.version(), landlock.STOPS_TRUNCATE)
            patch.setattr(landlock, "version", lambda: oldest)
            if variant == IN_DOCKER:
                patch.setattr(confine, "can_duplicate", lambda: False)
        return await probe(root, folder / "state", variant.split()[0])


@pytest.fixture(scope="session")
def probes():
    """What each back end's probe found, once it has been asked for."""
    return {}


@pytest.fixture
async def project_on(tmp_path, tmp_path_factory, probes):
    """Makes the scratch project, with one of `BACKENDS` or with "none"."""
    projects = []

    async def make(backend):
        if backend != "none" and backend not in probes:
            probes[backend] = await probe_for(backend, tmp_path_factory.mktemp("probe"))
        if (found := probes.get(backend)) and found.problem:
            needs.missing(f"the {backend} sandbox ({found.problem})")
        projects.append(Project(tmp_path, found))
        return projects[-1]

    yield make
    for project in projects:
        await project.close()


@pytest.fixture(params=BACKENDS)
async def boxed(request, project_on):
    return await project_on(request.param)


@pytest.fixture(params=OVERLAYS)
async def overlay(request, project_on):
    return await project_on(request.param)


@pytest.fixture(params=MIRRORS)
async def mirror(request, project_on):
    return await project_on(request.param)


@pytest.fixture
async def in_docker(project_on):
    return await project_on(IN_DOCKER)


@pytest.fixture(params=["overlay", "mirror"])
async def usual(request, project_on):
    """For tests whose outcome does not depend on the age of the system."""
    return await project_on(request.param)


@pytest.fixture
def home(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_CONFIG_HOME", *MOVED_BY):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture
async def plain(project_on):
    return await project_on("none")


@pytest.fixture(params=[*BACKENDS, "none"])
async def either(request, project_on):
    return await project_on(request.param)
