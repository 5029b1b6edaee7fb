"""Git changes a private copy of its state in the sandbox, and the user's repository stays."""

import os
import subprocess

import pytest

from kit import needs
from tandem.sandbox.git import stashes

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


async def test_a_stash_hides_changes_from_commands_and_never_stages_their_loss(repository):
    repository.save({"b": "my own work\n", "mine": "untracked\n", "new-secret": "hunter2\n"})
    await repository.stage("a", "one\n2\n3\n")
    await repository.out(f"{GIT} stash -qu")
    assert await repository.staged() == {"a": "one\n2\n3\n"}
    assert await repository.out("cat a b; git status -s; test ! -e mine") == "1\n2\n3\nb\n"


@pytest.mark.parametrize("ending", ["git stash pop -q", "git stash apply -q", "git stash drop -q"])
async def test_commands_see_stashed_changes_again_afterwards(repository, ending):
    repository.save({"b": "my own work\n"})
    await repository.stage("a", "one\n2\n3\n")
    await repository.out(f"{GIT} stash -q")
    await repository.out(ending)
    assert await repository.out("cat a b") == "one\n2\n3\nmy own work\n"
    assert await repository.staged() == {"a": "one\n2\n3\n"}


@pytest.mark.parametrize("by", ["the same command", "a later command", "a tool"])
async def test_a_change_to_a_stashed_file_joins_what_was_stashed(repository, by):
    repository.save({"a": "mine\n2\n3\n"})
    change = "sed -i s/3/three/ a"
    await repository.out(f"{GIT} stash -q; {change if by == 'the same command' else ''}")
    if by == "a later command":
        await repository.out(change)
    elif by == "a tool":
        await repository.stage("a", "mine\n2\nthree\n")
    assert await repository.out("cat a") == "1\n2\nthree\n"
    assert await repository.staged() == {"a": "mine\n2\nthree\n"}


async def test_a_stash_that_ends_while_a_write_is_staged_loses_no_edit(repository, monkeypatch):
    await repository.stage("a", "one\n2\n3\n")
    await repository.out(f"{GIT} stash -q")
    read_state = stashes._state

    async def as_the_model_answers(view, path):
        (await repository.shell()).end_stashes()
        return await read_state(view, path)

    monkeypatch.setattr(stashes, "_state", as_the_model_answers)
    await repository.out("sed -i s/1/uno/ a")
    assert await repository.staged() == {"a": "one\n2\n3\n"}


async def test_a_stash_ends_with_its_run(repository):
    repository.save({"b": "my own work\n"})
    await repository.out(f"{GIT} stash -q")
    await repository.end_run()
    assert await repository.out("cat b") == "my own work\n"


async def test_the_index_lasts_for_the_chat(repository):
    await repository.stage("a", "new\n")
    await repository.stage("later", "text\n")
    await repository.out("git add a; git add -N later")
    await repository.close()
    assert await repository.out("git status -s; git show :a") == "M  a\n A later\nnew\n"


async def test_an_entry_that_the_user_has_changed_since_is_theirs(boxed):
    boxed.save({"a": "1\n", "b": "1\n"})
    boxed.commit_all()
    await boxed.out("echo model | tee a > b; git add a b")
    boxed.save({"a": "user\n"})
    boxed.git("add", "a")
    assert await boxed.out("git show :a :b") == "user\nmodel\n"


async def test_a_copy_that_a_command_destroyed_is_made_again(repository):
    await repository.run("rm -rf .git/*")
    await repository.end_run()
    assert await repository.out("git status -s; git show HEAD:b") == "b\n"


@pytest.mark.parametrize("place", ["an old commit", "another branch", "a stash", "the reflog"])
async def test_a_secret_is_masked_wherever_git_has_kept_it(boxed, place):
    boxed.save({"a": "1\n"})
    boxed.commit_all()
    await boxed.out("git log")  # so that the rest is read as an addition to a known history
    boxed.git("switch", "-c", "side")
    boxed.save({"d/old-secret": "hunter2\n", "d/plain": "visible\n"})
    if place == "a stash":
        boxed.git("stash", "-u")
    else:
        boxed.commit_all()
        boxed.git(
            *{
                "an old commit": ["rm", "-r", "d"],
                "another branch": ["switch", "-"],
                "the reflog": ["reset", "--hard", "HEAD~"],
            }[place]
        )
        boxed.git("commit", "--allow-empty", "-m", "later")
    every = subprocess.check_output(["git", "rev-list", "--all", "--reflog"], cwd=boxed.root)
    printed = await boxed.out(f"git log -p -m {' '.join(every.decode().split())}")
    assert "visible" in printed
    assert "hunter2" not in printed


async def test_a_new_rule_masks_a_history_that_was_read_before(boxed):
    boxed.save({"notes": "hunter2\n"})
    boxed.commit_all()
    boxed.git("rm", "notes")
    boxed.git("commit", "-m", "gone")
    assert "hunter2" in await boxed.out("git log -p")
    await boxed.end_run()
    boxed.may_read = lambda path: path.name != "notes"
    assert "hunter2" not in await boxed.out("git log -p")


async def test_a_filter_finds_the_state_that_it_keeps_in_gits_folder(boxed):
    boxed.save({".gitattributes": "a filter=keyed\n", "a": "1\n"})
    boxed.git("init")
    boxed.save({".git/keyed/key": "k\n"})
    boxed.git("config", "filter.keyed.clean", "cat .git/keyed/key -")
    boxed.git("config", "filter.keyed.required", "true")
    boxed.commit_all()
    await boxed.stage("a", "2\n")
    assert await boxed.out("git add a; git show :a") == "k\n2\n"


async def test_a_sparse_checkout_stays_sparse(boxed):
    boxed.save({"in/a": "1\n", "out/b": "1\n"})
    boxed.commit_all()
    boxed.git("sparse-checkout", "set", "--sparse-index", "in")
    await boxed.stage("in/a", "2\n")
    line = f"{GIT} stash -q && git stash pop -q && git status -s"
    assert await boxed.out(line) == " M in/a\n"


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
    await (await repository.shell()).check(f"{GIT} stash", 30, repository.view)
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
