import asyncio
import threading

import pytest

from tandem.workspace import disk_watcher as watching
from tandem.workspace.disk_watcher import watch


class Listener:
    def __init__(self, project):
        self.project, self.changed, self.warnings = project, set(), []
        self.task = asyncio.create_task(
            watch(project.view, self.changed.update, self.warnings.append)
        )

    async def hears(self, name, *, rewrite=True):
        """Rewriting covers the moment in which the watcher starts."""
        async with asyncio.timeout(20):
            while self.project.root / name not in self.changed:
                if rewrite:
                    self.project.save(name, "changed")
                await asyncio.sleep(0.05)

    async def stop(self):
        self.task.cancel()
        await asyncio.wait([self.task])
        for thread in threading.enumerate():
            if thread.name == "tandem-watch":
                thread.join(10)
                assert not thread.is_alive()


@pytest.fixture
async def listener(project):
    project.save(".gitignore", "build/\n*.log\n")
    for name in ["build/a", ".git/index", "src/a"]:
        project.save(name, "")
    listener = Listener(project)
    yield listener
    await listener.stop()


async def test_changes_are_reported_but_not_those_in_ignored_folders(project, listener):
    await listener.hears("src/a")
    assert project.view.revision > 0
    for name in ["build/a", ".git/index", "src/a.log"]:
        project.save(name, "changed")
    await listener.hears("new/deep/a")
    assert not {path.name for path in listener.changed} - {"a", "a.log", "new", "deep"}
    assert project.root / "build/a" not in listener.changed


async def test_in_a_big_project_the_files_that_were_read_are_watched(project, monkeypatch):
    monkeypatch.setattr(watching, "_MOST_FOLDERS", 1)
    project.save("far/away/a", "old")
    listener = Listener(project)
    await listener.hears("top")
    await project.read("far/away/a")
    project.save("far/away/a", "new")
    await listener.hears("far/away/a", rewrite=False)
    await listener.stop()


async def test_a_failure_only_warns(project):
    project.root.rmdir()
    listener = Listener(project)
    await asyncio.wait_for(listener.task, 20)
    assert len(listener.warnings) == 1
