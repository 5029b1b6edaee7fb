"""After a command outside the sandbox, the edits are taken back exactly or count as applied."""

import asyncio
import json
import subprocess
from pathlib import Path

import pytest

from kit import needs
from kit.model import Call
from kit.world import bash, edit, eventually, write
from tandem.workspace import snapshots
from tandem.workspace.disk.write_record import WRITE_OUT

OLD, NEW = "1\n2\n3\n4\n5\n", "one\n2\n3\n4\n5\n"
EDITS = [edit("a", "1", "one"), write("d/new", "new\n")]


def outside(command):
    return bash(command, unsandboxed=True)


def sh(world, line):
    done = subprocess.run(line, shell=True, cwd=world.root, env=world.env, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


@pytest.fixture(autouse=True)
def repository(world):
    world.configure(sandbox="require", permissions={"allow": ["unsandboxed(*)"]})
    world.save("a", OLD)
    world.save("b", "b\n")
    (world.home / ".gitconfig").write_text("[user]\nname = a\nemail = a@example.invalid\n")
    sh(world, "git init -qb main && git add . && git commit -qm first")


@pytest.mark.parametrize(
    ("add", "takes_it"),
    [
        ("git add -A", True),
        ("cd d && git add ..", True),
        ("git add $(ls -A)", True),
        ("git add -f ignored", True),
        ("rm -rf .git && git init -q && git add .", True),
        ("git add -A -- . ':!.env'", False),
        ("git add a d", False),
        ("git add -u", False),
        ("git -C d add .", False),
        ("git add d/*", False),
        ("rm -rf .git && git init -q && git add a", False),
    ],
)
async def test_no_rule_lets_a_command_add_a_secret_to_git(world, agent, add, takes_it):
    world.save(".env", "PASSWORD=hunter2\n")
    world.save(".gitignore", "ignored/\n")
    world.save("ignored/.env", "PASSWORD=hunter2\n")
    await agent.run(EDITS, outside(f"{add} && git commit -qm second"))
    assert ("add what is private to git" in world.result(1)) == takes_it
    assert ("second" in sh(world, "git log")) != takes_it
    assert "hunter2" not in sh(world, "git log -p")


@pytest.mark.parametrize(
    ("first", "line"),
    [
        (edit(".gitignore", "/.env", "other"), "git add -A"),
        (write("d/.env", "A=1\n"), "git add d"),
        (write("c", "\n"), "git commit -am second"),
        (write("c", "\n"), "git commit -m second key.pem"),
    ],
)
async def test_a_secret_that_is_staged_unignored_or_changed_counts_too(world, agent, first, line):
    world.save(".gitignore", "/.env\n")
    world.save("key.pem", "template\n")
    sh(world, "git add . && git commit -qm template")
    world.save(".env", "PASSWORD=hunter2\n")
    if "commit" in line:
        world.save("key.pem", "hunter2\n")
    await agent.run(first, outside(line))
    assert "add what is private to git" in world.result(1)


async def test_outside_the_sandbox_the_line_has_the_same_temporary_folder(world, agent):
    await agent.run(
        write("$TMPDIR/message", "second\n"),
        outside("git commit -q --allow-empty -F $TMPDIR/message; printenv TMPDIR"),
        bash("cat message", workdir="$TMPDIR", unsandboxed=True),
    )
    assert "second" in sh(world, "git log") and "sandbox/tmp" not in world.result(1)
    assert world.result(2).startswith("second")


async def test_a_staged_ignore_rule_keeps_the_secret_out_with_no_question(world, agent):
    world.save(".env", "PASSWORD=hunter2\n")
    await agent.run(write(".gitignore", ".env\n"), outside("git add -A && git commit -qm second"))
    first = world.model.requests[0].text
    assert "1 private file, not to be committed" in first and "Its .env is masked" in first
    assert sh(world, "git ls-files").split() == [".gitignore", "a", "b"]


@pytest.mark.parametrize("command", ["cat a", "git status", "git checkout -b other", "touch a"])
async def test_a_command_that_changes_neither_leaves_the_edits_staged(world, agent, command):
    ended = await agent.run(EDITS, outside(command))
    assert sh(world, "git status -s") == ""
    assert ended.changed == ("a", "d/new")
    assert "still staged" in world.result(1)


@pytest.mark.parametrize(
    "command", ["git add b a", "git commit --allow-empty -m x", "sed -i s/5/five/ a", "rm d/new"]
)
async def test_any_other_command_applies_all_edits_and_undo_takes_them_back(world, agent, command):
    ended = await agent.run(EDITS, outside(command))
    assert world.text("a").startswith("one\n")
    assert (ended.changed, ended.applied_by_commands) == ((), ("a", "d/new"))
    assert "+one" in ended.disk_diff
    assert "applied, not staged" in world.result(1)
    assert (await (await agent.latest()).undo()).ok
    assert (world.text("a"), (world.root / "d").exists()) == (OLD, False)


async def test_undo_takes_back_what_later_commands_did_to_the_applied_files(world, agent):
    await agent.run(EDITS, outside("sed -i s/one/ONE/ a"), outside("sed -i s/ONE/Uno/ a; rm b"))
    await (await agent.latest()).undo()
    assert (world.text("a"), world.text("b")) == (OLD, None)


async def test_an_edit_that_a_command_destroyed_can_be_restored(world, agent):
    await agent.run(EDITS, outside("git checkout -- a"))
    session = await agent.latest()
    await session.restore()
    await session.apply()
    assert world.text("a") == NEW


async def test_a_conflict_outlasts_a_commit(world, agent):
    chat = (await agent.run(edit("a", "1", "one"))).chat
    world.save("a", OLD.replace("1", "mine"))
    ended = await agent.run(write("c", "c\n"), outside("git add -A"), chat=chat)
    assert (ended.conflicts, ended.applied_by_commands) == (("a",), ("c",))


async def test_what_a_command_wrote_is_shown_and_can_be_undone_by_name(world, agent):
    ended = await agent.run(outside("echo made > made; echo more >> b; touch a"))
    assert ended.unstaged == ("b", "made")
    assert "+more" in ended.disk_diff
    await (await agent.latest()).undo(["b"])
    assert (world.text("b"), world.text("made")) == ("b\n", "made\n")


async def test_git_has_the_earlier_text_of_files_that_were_too_many_to_read(
    world, agent, monkeypatch
):
    monkeypatch.setattr(snapshots, "_MOST_FILES", 1)
    sh(world, "chmod 600 b && touch -d yesterday b && git status")
    world.save("untracked", "mine\n")
    await agent.run(outside("echo more >> untracked"), outside("echo more >> b"))
    await (await agent.latest()).undo(["b", "untracked"])
    assert (world.text("b"), world.text("untracked")) == ("b\n", "mine\n")
    assert (world.root / "b").stat().st_mode & 0o777 == 0o600


async def test_a_secret_is_left_out_of_the_diff(world, agent):
    ended = await agent.run(outside("printf TOKEN=hunter2 | tee .env"))
    assert (ended.unstaged, ended.disk_diff) == ((".env",), "")


async def test_the_index_from_an_earlier_prompt_is_committed(world, agent):
    first = await agent.run(EDITS, bash("git add a"), edit("a", "5", "five"))
    await agent.run(bash("git commit -m second"), chat=first.chat)
    assert sh(world, "git show HEAD:a") == NEW
    assert sh(world, "git status -s") == " M a\n?? d/\n"


async def test_a_script_commits_the_index_too(world, agent):
    world.save("release", "git commit -m second\n")
    await agent.run(EDITS, bash("git add a"), outside("sh release"))
    assert sh(world, "git show HEAD:a") == NEW


async def test_the_index_is_put_back_with_the_edits(world, agent):
    await agent.run(EDITS, bash("git add -A"), outside("git status -s"), bash("git status -s"))
    assert world.result(2).startswith("M  a\nA  d/new\n")
    assert world.result(3).startswith("M  a\nA  d/new\n")
    assert sh(world, "git status -s") == ""


async def test_a_file_that_is_only_intended_to_be_added_is_committed_whole(world, agent):
    await agent.run(EDITS, bash("git add -N d/new"), bash("git commit -am second"))
    assert sh(world, "git show HEAD:d/new") == "new\n"


async def test_what_was_discarded_is_not_committed(world, agent):
    first = await agent.run(EDITS, bash("git add -A"))
    await (await agent.latest()).discard(["a"])
    await agent.run(bash("git commit -m second"), chat=first.chat)
    assert sh(world, "git show --name-only --format=") == "d/new\n"


async def test_the_index_cannot_carry_what_rules_forbid(world, agent):
    world.configure(permissions={"allow": ["unsandboxed(*)"], "deny": ["write(b)"]})
    world.save(".env", "TOKEN=hunter2\n")
    sh(world, "git add .env && git commit -qm secret")
    line = (
        "echo x > b; git add b; git update-index --add --cacheinfo 100644,$(git rev-parse :.env),c"
    )
    await agent.run(bash(line), bash("git commit --allow-empty -m second"))
    assert sh(world, "git show --name-only --format=") == ""


async def test_a_file_that_lfs_tracks_is_committed_with_its_content(world, agent):
    needs.program("git-lfs")
    sh(world, "git lfs install --local && git lfs track '*.csv' && git add . && git commit -qm lfs")
    await agent.run(write("x.csv", "1,2\n"), bash("git add x.csv"), bash("git commit -m second"))
    assert sh(world, "rm x.csv && git checkout -q x.csv && cat x.csv") == "1,2\n"


async def test_edits_that_are_stashed_in_the_sandbox_stay_off_the_disk(world, agent):
    sh(world, "git switch -qc other && sed -i s/4/four/ a && git commit -qam x && git switch -q -")
    steps = bash("git stash"), bash("git switch other"), bash("git stash pop")
    await agent.run(edit("a", "1", "one"), *steps)
    assert sh(world, "git status -sb") == "## other\n"
    await (await agent.latest()).apply()
    assert world.text("a") == NEW.replace("4", "four")


async def test_a_stash_in_the_sandbox_leaves_the_users_index_alone(world, agent):
    sh(world, "git branch other; echo added > b; git add b; echo later > b")
    await agent.run(write("c", "c\n"), bash("git stash"), bash("git add c && git switch other"))
    assert sh(world, "git show :b") == "added\n"


async def test_the_users_stash_is_not_popped_in_place_of_the_sandboxs(world, agent):
    sh(world, "echo mine > b; git stash")
    await agent.run(EDITS, bash("git stash"), bash("git switch -c other && git stash pop"))
    assert "Not run" in world.result(2)
    assert len(sh(world, "git stash list").splitlines()) == 1


async def test_the_model_is_told_of_an_entry_that_is_not_carried_over(world, agent):
    sh(world, "echo TOKEN=hunter2 > .env; git add .env")
    await agent.run(bash("git reset -q"), outside("true"))
    assert "not done to the real one for .env" in world.result(1)


@pytest.mark.parametrize("backend", ["auto", "mirror"])
async def test_an_inner_repository_is_masked_and_can_be_committed_to(world, agent, backend):
    world.configure(sandbox_backend=backend)
    first = "echo TOKEN=hunter2 > .env; echo 1 > f; git add .; git commit -qm first"
    sh(world, f"git init -q sub; cd sub; {first}; git rm -q .env; git commit -qm second")
    line = "cd sub; echo 2 > f; git add f; git log -p"
    await agent.run(bash(line), bash("git -C sub commit -m third"))
    assert "hunter2" not in world.result(0)
    assert sh(world, "git -C sub show HEAD:f") == "2\n"


async def test_a_first_commit_in_a_new_repository_applies_the_edits(world, agent):
    sh(world, "rm -rf .git")
    await agent.run(EDITS, outside("git init -q && git add -A && git commit -qm first"))
    assert sh(world, "git status -s") == ""


async def test_a_lock_that_git_left_blocks_neither_commands_nor_apply(world, agent):
    steps = bash("git add a"), outside("touch .git/index.lock"), outside("echo ran")
    await agent.run(EDITS, *steps)
    assert "index.lock" in world.result(2)
    assert world.result(3).startswith("ran")
    assert (await (await agent.latest()).apply()).ok


@pytest.mark.parametrize("job", ["true", "git commit --allow-empty -m x"])
async def test_edits_made_beside_a_job_build_on_the_users_text(world, agent, job):
    start = bash(f"{job}; echo up; sleep 600", unsandboxed=True, run_in_background=True)
    changes = edit("a", "one", "1"), edit("a", "5", "five"), bash("rm d/new; cat a")
    await agent.run(EDITS, start, Call("Job", timeout=30_000), *changes, bash("cat d/new"))
    assert "No such file" in world.result(6)
    await (await agent.latest()).apply()
    assert (world.text("a"), world.text("d/new")) == (OLD.replace("5", "five"), None)


async def test_apply_never_refuses(world, agent):
    await agent.run(EDITS, outside("touch ran"), settings={"apply": "never"})
    assert "never" in world.result(1)
    assert sh(world, "git status -s") == ""


async def test_unsaved_typing_is_not_written_without_a_yes(world, agent):
    agent.engine.buffers.set((world.root / "a").as_uri(), OLD + "typed\n", 1)
    await agent.run(EDITS, outside("touch ran"))
    assert "unsaved typing" in world.result(1)
    assert sh(world, "git status -s") == ""


async def test_an_attempt_always_takes_its_edits_back(world, agent):
    steps = [EDITS, outside("sed -i s/one/ONE/ a"), "Done."]
    world.model.otherwise = lambda r: steps[sum(m["role"] == "assistant" for m in r.messages)]
    ended = await agent.run(settings={"attempts": 2})
    assert sh(world, "git status -s") == ""
    assert ended.changed == ("a", "d/new")


def interrupted(world, command, *first):
    """Kill a run once its command has done that much. Returns the process, still alive."""
    world.model.play(EDITS, *first, outside(f"{command}; touch ../ready; sleep 600"))
    run = world.spawn("run", "Go.")
    eventually((world.root.parent / "ready").exists)
    return run


def crash(run):
    run.kill()
    run.communicate()


def test_a_living_owner_is_left_alone_and_a_crash_is_taken_back(world):
    run = interrupted(world, "git status", bash("git add -A"))
    world.cli("chats")
    assert sh(world, "git status -s") == "M  a\nA  d/new\n"
    crash(run)
    assert b"+one" in world.cli("diff").out
    assert sh(world, "git status -s") == ""


@pytest.mark.parametrize("command", ["git commit -qam second", "sed -i s/one/ONE/ a"])
def test_after_a_crash_the_disk_stays_as_the_command_left_it(world, command):
    crash(interrupted(world, command))
    left = world.text("a")
    shown = world.cli("diff")
    assert (shown.out, world.text("a"), world.text("d/new")) == (b"", left, "new\n")
    assert "tandem undo" in shown.err
    world.cli("undo")
    assert (world.text("a"), world.text("d/new")) == (OLD, None)


def test_a_stash_before_a_crash_counts_too(world):
    crash(interrupted(world, "git stash -u"))
    assert world.cli("diff").out == b""
    world.cli("restore")
    assert b"+one" in world.cli("diff").out


def released_record(world, agent):
    """As format 1 has it, with the edits still on the disk."""
    world.save("a", "new\n2\n3\n")
    world.save("d/b", "new\n")
    mode = (world.root / "a").stat().st_mode & 0o777
    old, new, made = ([text, mode, False] for text in ("b2xkCjIKMwo=", "bmV3CjIKMwo=", "bmV3Cg=="))
    entries = [
        {"path": str(world.root / "a"), "stamp": 1, "states": [old, old, new]},
        {"path": str(world.root / "d/b"), "stamp": 1, "states": [None, None, made]},
    ]
    project = agent.engine.project(world.root)
    project.folder.mkdir(parents=True)
    stored = {"format": 1, "entries": entries, "made": [str(world.root / "d")]}
    (project.folder / WRITE_OUT).write_text(json.dumps(stored))
    return project


@pytest.mark.parametrize("added", ["", "mine\n"])
async def test_a_record_in_format_1_is_repaired(world, agent, added):
    project = released_record(world, agent)
    world.save("a", world.text("a") + added)
    assert len(await project.recover()) == 1
    assert (world.text("a"), (world.root / "d").exists()) == (f"old\n2\n3\n{added}", False)


async def test_work_on_the_same_lines_since_the_crash_keeps_both_texts(world, agent):
    project = released_record(world, agent)
    world.save("a", "mine\n")
    copy = (await project.recover())[1].removesuffix(".").split(" is in ")[1]
    assert (world.text("a"), Path(copy).read_text()) == ("mine\n", "old\n2\n3\n")


async def test_a_repair_that_fails_is_tried_again(world, agent):
    project = released_record(world, agent)
    sh(world, "mv a ../a && mkfifo a")
    assert "could not be put back" in (await project.recover())[0]
    sh(world, "mv ../a a")
    await project.recover()
    assert world.text("a") == "old\n2\n3\n"


async def test_the_lock_waits_for_another_process_and_repairs_after_it(world, agent):
    run = await asyncio.to_thread(interrupted, world, "true")

    async def look():
        async with agent.engine.project(world.root).lock():
            return world.text("a")

    task = asyncio.create_task(look())
    assert not (await asyncio.wait([task], timeout=0.3))[0]
    crash(run)
    assert await task == OLD


@pytest.mark.parametrize(("text", "word"), [('{"format": 3}', "newer"), ("{", "damaged")])
async def test_a_record_that_cannot_be_read_is_left_untouched(world, agent, text, word):
    record = released_record(world, agent).folder / WRITE_OUT
    record.write_text(text)
    await agent.run(outside("touch ran"))
    assert word in world.result(0)
    assert (record.read_text(), world.text("ran")) == (text, None)


async def test_a_change_to_the_index_goes_with_the_writes_that_were_dropped(world, agent):
    first = await agent.run(bash("git rm -q a"), settings={"mode": "read"})
    await agent.run(bash("git commit --allow-empty -m second"), chat=first.chat)
    assert sh(world, "git log -1 --format=%s; git show HEAD:a") == f"second\n{OLD}"


async def test_popping_an_earlier_runs_stash_leaves_the_users_alone(world, agent):
    sh(world, "echo mine >> b && git stash -q")
    first = await agent.run(EDITS, bash("git stash"))
    await agent.run(bash("git stash pop"), chat=first.chat)
    assert world.text("b") == "b\n" and sh(world, "git stash list").count("\n") == 1


async def test_git_in_the_sandbox_ignores_what_the_user_always_ignores(world, agent):
    (world.home / ".gitignore").write_text("notes.md\n")
    sh(world, "git config --global core.excludesFile '~/.gitignore'")
    world.save("notes.md", "mine\n")
    await agent.run(EDITS, bash("git add -A"), bash("git commit -m second"))
    assert sh(world, "git ls-tree -r --name-only HEAD").split() == ["a", "b", "d/new"]


async def test_git_in_the_sandbox_knows_of_a_push(world, agent, tmp_path):
    sh(world, f"git init -q --bare {tmp_path}/remote && git remote add origin {tmp_path}/remote")
    sh(world, "git push -qu origin main && git commit -q --allow-empty -m second")
    await agent.run(bash("git status -sb"), bash("git push"), bash("git status -sb"))
    assert "ahead" in world.result(0) and "ahead" not in world.result(2)
