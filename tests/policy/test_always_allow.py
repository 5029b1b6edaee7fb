"""What `Always allow` saves for git, and what the saved rule then lets through."""

import pytest

from tandem.policy.rules.syntax import Rule
from tandem_tools.contract import Runs

MESSAGE = """git commit -m "$(cat <<'EOF'
Don't drop `x` (or "y")

1) Costs $5; see $(this).
Co-authored-by: A <a@example.invalid>
EOF
)\""""


@pytest.fixture
def always(authorizer, user, call, saved):
    """Answers `Always allow` if that is offered, and returns the rules that are then saved."""

    async def answer(line):
        judge = authorizer(user=user("Always allow"), sandboxed=True)
        await judge.authorize(call("Bash", command=line, unsandboxed=True))
        return saved.load()

    return answer


@pytest.mark.parametrize(
    ("line", "pattern"),
    [
        ("git checkout -b feat/x", "git checkout -b *"),
        ("git checkout main", "git checkout main"),
        ("git switch -c feat/x", "git switch -c *"),
        ("git rebase --continue", "git rebase --continue"),
        ("git push -u origin feat/x 2>&1 | tail -5", "git push -u origin *"),
        ("git -C src commit -am 'Use --force'", "git -C src commit *"),
        ("GIT_EDITOR=true git rebase --continue | tail", "GIT_EDITOR=true git rebase --continue"),
        (MESSAGE, "git commit *"),
        ("git commit -F - <<'EOF'\nOne\nEOF", "git commit *"),
        (MESSAGE.replace("git commit -m", "gh pr create --body"), "gh pr create *"),
    ],
)
async def test_the_saved_rule(always, line, pattern):
    assert await always(line) == (Rule("unsandboxed", pattern),)


@pytest.mark.parametrize(
    "line",
    [
        "git push --force origin main",
        "git push origin :main",
        "git reset --hard HEAD~1",
        "git rebase --exec make main",
        "git checkout -- a.py",
        "git restore a.py",
        "git clean -fd",
        "git branch -D old",
        "git stash clear",
        "export A=1; git push | tail -5",
    ],
)
async def test_no_rule_is_offered(always, line):
    assert await always(line) == ()


@pytest.mark.parametrize(
    ("first", "then", "decision"),
    [
        ("git push -u origin a", "git push -u origin b", "allow"),
        ("git push -u origin a", "git push -u origin b --force", "ask"),
        ("git push -u origin a", "git push -u origin b -qf", "ask"),
        ("git push -u origin a", "git push -u origin --dele b", "ask"),
        ("git push -u origin a", "git push -u origin +b", "ask"),
        ("git push -u origin a", "git push -u origin b --receive-pack=x", "ask"),
        ("git push -u origin a", "git push -u origin $more", "ask"),
        ("git checkout -b a", "git checkout -b b main", "allow"),
        ("git checkout -b a", "git checkout -b b -f main", "ask"),
        ("git commit -m a", MESSAGE, "allow"),
    ],
)
async def test_what_a_saved_rule_covers(always, policy, first, then, decision):
    later = policy(sandboxed=True).allowing(await always(first))
    assert later.judge([Runs(then, unsandboxed=True)]).decision == decision


@pytest.mark.parametrize("mode", ["auto", "ask"])
@pytest.mark.parametrize(
    ("line", "decision"),
    [
        (MESSAGE, "allow"),
        ("git commit -m a | grep -v hint | head -3 && echo done", "allow"),
        ('git commit -m "$(cat .env)"', "ask"),
        ("git commit -m a; tail -5 notes.txt", "ask"),
        ("echo alone", "ask"),
    ],
)
def test_a_filter_needs_no_rule_beside_another_command(policy, mode, line, decision):
    rules = policy(mode, sandboxed=True, allow=["unsandboxed(git commit *)"])
    assert rules.judge([Runs(line, unsandboxed=True)]).decision == decision


def test_a_rule_that_the_user_wrote_covers_all_that_it_says(policy):
    rules = policy(sandboxed=True, allow=["unsandboxed(git push *)"])
    assert rules.judge([Runs("git push --force", unsandboxed=True)]).decision == "allow"
