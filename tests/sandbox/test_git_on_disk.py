"""Git outside the sandbox loses no staged edit, and leaves only committed ones on the disk."""

import pytest

GIT = "git -c user.name=a -c user.email=a@example.invalid"
OLD = "1\n2\n3\n4\n5\n"
MINE, EDITED = OLD.replace("5", "mine"), OLD.replace("5", "mine").replace("1", "edit")
STAGED = {"a": EDITED, "gone": None, "d/new": "new\n"}


@pytest.fixture
async def edited(plain):
    """The user has work of their own in the file that is edited."""
    plain.save({"a": OLD, "gone": "gone\n"})
    plain.commit_all()
    plain.git("branch", "-M", "main")
    plain.git("checkout", "-b", "other")
    plain.save({"a": OLD.replace("3", "other")})
    plain.git("commit", "-am", "other")
    plain.git("checkout", "main")
    plain.save({"a": MINE})
    for name, text in STAGED.items():
        await plain.stage(name, text)
    return plain


@pytest.mark.parametrize("between", ["nothing", "a command", "the run's end"])
@pytest.mark.parametrize("back", ["pop", "apply"])
async def test_a_stash_comes_back_staged_and_off_the_disk(edited, between, back):
    before = edited.disk()
    await edited.out(f"{GIT} stash -u")
    assert edited.disk() == {"a": OLD, "gone": "gone\n"}
    if between == "a command":
        assert await edited.out("cat a gone; ls") == f"{OLD}gone\na\ngone\n"
    elif between == "the run's end":
        await edited.end_run()
        assert "left a git stash" in edited.warnings[0]
    await edited.out(f"{GIT} stash {back}")
    assert edited.disk() == before and await edited.staged() == STAGED
    assert await edited.out("cat a d/new") == f"{EDITED}new\n"
    if between != "the run's end":
        assert (await edited.shell()).unstaged == []


@pytest.mark.parametrize("how", ["drop", "answer"])
async def test_edits_in_a_stash_that_is_never_popped_are_still_staged_and_tested(edited, how):
    await edited.out(f"{GIT} stash -u")
    await (edited.out("git stash drop") if how == "drop" else (await edited.shell()).end_stashes())
    assert await edited.out("head -1 a; cat d/new") == "edit\nnew\n"
    assert (await edited.staged()).keys() == STAGED.keys()
    assert (await edited.shell()).unstaged == ["a"]


async def test_a_stash_is_popped_on_another_branch(edited):
    for step in ("stash -u", "checkout other", "stash pop"):
        await edited.out(f"{GIT} {step}")
    assert edited.disk() == {"a": MINE.replace("3", "other"), "gone": "gone\n"}
    assert await edited.staged() == STAGED | {"a": EDITED.replace("3", "other")}


@pytest.mark.parametrize("before", ["true", "sed -i s/edit/EDIT/ a"])
async def test_what_is_committed_stays_on_disk(edited, before):
    await edited.out(f"{before} && {GIT} commit -qam x")
    assert await edited.staged() == {"d/new": "new\n"} and "d" not in edited.disk()
    assert edited.disk()["a"].lower() == EDITED
    assert await edited.out("git status -s") == "?? d/\n"
    assert (await edited.shell()).unstaged == ["a", "gone"]


@pytest.mark.parametrize(
    ("command", "on_disk"),
    [
        ("git checkout -qb third", MINE),
        ("git checkout -qf other", OLD.replace("3", "other")),
        ("git reset -q --hard", OLD),
        (f"git checkout -qb x && git add -A && {GIT} commit -qm x && git checkout -q main", OLD),
    ],
)
async def test_after_a_checkout_gits_text_stays_and_the_edits_are_staged(edited, command, on_disk):
    await edited.out(command)
    assert edited.disk() == {"a": on_disk, "gone": "gone\n"}
    assert await edited.staged() == STAGED | {"a": on_disk.replace("1", "edit")}


async def test_the_files_that_commands_changed_are_named(plain):
    plain.save({".gitignore": "out\n", **dict.fromkeys(["same", "edited", "gone", "staged"], "1")})
    await plain.stage("staged", "2")
    await plain.out("touch same out new brief; echo 2 > edited; rm gone")
    await plain.out("rm brief")
    plain.save({"same": "the user's"})
    await plain.out("true")
    assert (await plain.shell()).unstaged == ["edited", "gone", "new"]
