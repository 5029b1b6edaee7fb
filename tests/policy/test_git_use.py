import pytest

from tandem.policy.shell.git_use import GitUse, git_use

CHANGES = """
git commit -am two
pytest -q && git add -A && git commit -m two
git -c core.editor=true rebase --continue
git -C src commit -m two
cd src && env A=1 git merge main
cd "$(git rev-parse --show-toplevel)" && git commit -m two
bash -c 'git switch -c feat/x'
git checkout -qb feat/x
git checkout main
git checkout -
git branch feat/x
git branch -D old
git branch --set-upstream-to=origin/main
git tag -a v1 -m one
git cherry-pick abc123
git reset --hard HEAD~1
git reset --soft "$base"
git config user.name a
git remote add origin ../other
git worktree add ../other
git stash branch x
git stash pop
git init -b main
""".strip().splitlines()
STAYS = """
git add -A && git status -s && git diff --cached
git rm a.py; git mv a.py b.py; git restore --staged a.py
git stash && git stash pop
git log --grep commit
git checkout a.py
git checkout -- gone.py
git checkout main -- a.py
git checkout main a.py
git checkout --theirs gone.py
git checkout src/*.py
git reset
git reset --hard HEAD
git reset a.py
git reset HEAD~1 a.py
git branch -avv
git branch --show-current
git branch --contains abc123
git branch --sort -committerdate
git tag -l 'v*'
git cherry-pick -n abc123
git commit --dry-run
git push --help
git config user.name
git config --get-regexp remote url
git remote -v
git worktree list
git merge-base main HEAD
cd "$TMPDIR" && git init -q r && cd r && git commit --allow-empty -m one
d=$(mktemp -d); git -C "$d" init; git -C "$d" commit -m one
git init -b main /tmp/r && git -C /tmp/r tag v1
git clone . "$TMPDIR/copy" && cd "$TMPDIR/copy" && git pull
""".strip().splitlines()


@pytest.fixture
def use(project):
    (project / "src").mkdir()
    (project / "a.py").touch()
    return lambda line: git_use(line, project)


@pytest.mark.parametrize("line", CHANGES)
def test_changes_the_repository(use, line):
    assert use(line) == GitUse(changes_repository=True, takes_stash=line == "git stash pop")


@pytest.mark.parametrize("line", STAYS)
def test_works_in_the_sandbox(use, line):
    assert use(line) == GitUse()


@pytest.mark.parametrize(
    "line",
    ["git fetch", "git push -u origin x 2>&1 | tail -5", "git ls-remote origin", "gh pr list"],
)
def test_reaches_a_remote(use, line):
    assert use(line).reaches_remote


def test_the_sandboxs_own_stash_is_popped_there(project):
    assert git_use("git stash pop", project, has_stash=True) == GitUse(takes_stash=True)


def test_a_clone_into_the_temporary_folder_only_downloads(use):
    line = 'git clone --depth 1 https://example.invalid/a.git "$TMPDIR/a"'
    assert use(line) == GitUse(downloads=True)


@pytest.mark.parametrize("line", ["make", "echo git commit", "grep -r 'git push' .", "cat .git/x"])
def test_runs_no_git(use, line):
    assert use(line) == GitUse()
