"""Git changes a private copy of its state in the sandbox, and the user's repository stays."""

import os

import pytest

from kit import needs

GIT = "git -c user.name=a -c user.email=a@example.invalid"


@pytest.fixture(params=["files", "reftable"])
def boxed(usual, request, monkeypatch):
    if request.param == "reftable":  # git has had it since 2.45
        folder = os.path.dirname(os.path.realpath(needs.program("recent-git")))
        monkeypatch.setenv("PATH", folder, prepend=os.pathsep)
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", request.param)
    return usual


@pytest.fixture
async def repository(boxed):
    """Fails the test if the user's repository has changed by its end."""
    boxed.save({"a": "1\n2\n3\n", "b": "b\n", "d/c": "c\n", "secret": "hunter2\n"})
    boxed.commit_all()

    def state():
        # After a commit, git holds this lock for a moment in the background.
        files = (p for p in (boxed.root / ".git").rglob("*") if p.name != "maintenance.lock")
        return {p: p.read_bytes() for p in files if p.is_file()}

    before = state()
    yield boxed
    await boxed.close()
    assert state() == before


@pytest.mark.parametrize(
    ("command", "staged", "status"),
    [
        ("git add -A", {"a": "new\n"}, "M  a\n"),
        ("git restore a", {}, ""),
        ("git checkout -- .", {}, ""),
        ("git reset -q --hard", {}, ""),
        ("git rm -q b", {"a": "new\n", "b": None}, " M a\nD  b\n"),
        ("git mv b e", {"a": "new\n", "b": None, "e": "b\n"}, " M a\nR  b -> e\n"),
        ("git mv d e", {"a": "new\n", "d/c": None, "e/c": "c\n"}, " M a\nR  d/c -> e/c\n"),
        (f"{GIT} stash -q && git stash pop -q", {"a": "new\n"}, " M a\n"),
    ],
)
async def test_commands_that_change_the_index_and_the_files_work(
    repository, command, staged, status
):
    await repository.stage("a", "new\n")
    await repository.out(command)
    assert await repository.staged() == staged
    assert await repository.out("git status --short") == status


async def test_a_stash_that_is_left_is_popped_before_the_review(repository):
    repository.save({"b": "my own work\n", "mine": "untracked\n", "new-secret": "hunter2\n"})
    await repository.stage("a", "one\n2\n3\n")
    assert await repository.out(f"{GIT} stash -qu && cat a b") == "1\n2\n3\nb\n"
    await repository.stage("a", "1\n2\nthree\n")
    await repository.end_run()
    assert await repository.staged() == {"a": "one\n2\nthree\n"} and not repository.warnings


async def test_a_stash_that_cannot_be_popped_cleanly_loses_nothing_and_warns(repository):
    repository.save({"b": "my own work\n"})
    await repository.out(f"{GIT} stash -q; echo other > b")
    await repository.end_run()
    assert {"my own work", "other"} < set((await repository.staged())["b"].splitlines())
    assert "did not pop cleanly" in repository.warnings[0]


@pytest.mark.parametrize(
    "command",
    ["commit -am x", "commit --no-verify -am x", "branch other", "tag v1", "checkout -b other"],
)
async def test_history_cannot_change_and_the_result_says_how(repository, command):
    await repository.stage("a", "new\n")
    done = await repository.run(f"{GIT} {command}")
    assert done.code != 0 and "`unsandboxed`" in done.notes[0]
    assert await repository.staged() == {"a": "new\n"}


@pytest.fixture
def branches(boxed):
    """On the branch `new`, which is one commit ahead of `old`."""
    boxed.save({"a": "first\n", "b": "b\n", "gone": ""})
    boxed.commit_all()
    boxed.git("branch", "old")
    boxed.git("switch", "-c", "new")
    boxed.git("mv", "gone", "added")
    boxed.save({"a": "second\n"})
    boxed.git("commit", "-am", "second")
    return boxed


@pytest.mark.parametrize(
    "command",
    ["switch old", "checkout HEAD~", "checkout -b other old", "switch --detach", "branch x old"],
)
async def test_switching_branches_stages_nothing(branches, command):
    await branches.stage("b", "staged\n")
    assert "`unsandboxed`" in (await branches.run(f"git {command}")).notes[0]
    assert await branches.staged() == {"b": "staged\n"}
    assert await branches.out("git checkout -q new; git status -sb") == "## new\n M b\n"


async def test_a_reset_to_another_commit_stages_nothing(branches):
    assert "`unsandboxed`" in (await branches.run("git reset --hard old")).notes[0]
    assert await branches.staged() == {} and await branches.out("git status -s") == ""


async def test_a_worktree_has_its_own_branch_and_the_users_stashes(branches):
    for text in ("one", "two"):
        branches.save({"b": text})
        branches.git("stash", "-m", text)
    branches.git("worktree", "add", "../tree", "old")
    await branches.move_to(branches.base / "tree")
    output = await branches.out("git status -sb; git stash list; git show stash@{1}:b")
    assert output == "## old\nstash@{0}: On new: two\nstash@{1}: On new: one\none"
    await branches.end_run()
    assert await branches.staged() == {}


async def test_a_trial_leaves_no_trace_in_gits_state(repository):
    await repository.stage("a", "new\n")
    await (await repository.shell()).try_on(repository.view, f"{GIT} stash", 30)
    assert await repository.out("git stash list; git status -s") == " M a\n"


async def test_a_git_that_was_stopped_leaves_no_lock(repository):
    job = await repository.start(f"touch .git/index.lock; echo locked; {repository.nap}")
    await job.new_output(20)
    await job.stop()
    await repository.out("git add -A")


async def test_git_works_in_a_submodule(boxed):
    boxed.save({"f": "old\n"}, under=boxed.base / "library")
    boxed.commit_all(cwd=boxed.base / "library")
    boxed.git("init")
    boxed.git("-c", "protocol.file.allow=always", "submodule", "add", "../library")
    boxed.git("commit", "-m", "first")
    await boxed.stage("library/f", "new\n")
    assert await boxed.out("git status -s; git -C library status -s") == " m library\n M f\n"


async def test_files_that_lfs_tracks_can_be_compared_and_restored(boxed):
    needs.program("git-lfs")
    boxed.save({"data.csv": "1,2\n"})
    for arguments in (["init"], ["lfs", "install", "--local"], ["lfs", "track", "*.csv"]):
        boxed.git(*arguments)
    boxed.commit_all()
    await boxed.stage("data.csv", "3,4\n")
    assert await boxed.out("git status -s") == " M data.csv\n"
    assert await boxed.out("git restore data.csv; cat data.csv") == "1,2\n"
