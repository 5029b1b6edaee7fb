import pytest

from tandem.core.ports import Proposal
from tandem.policy.authorizer import PolicyAuthorizer
from tandem.policy.policy import Policy
from tandem.policy.rules.syntax import Rule, Rules
from tandem.policy.stores import SavedRules
from tandem_tools.contract import Connects, Reads, Runs, ToolError, Uses, Writes


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("project", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return (tmp_path / "project").resolve()


@pytest.fixture
def saved(tmp_path):
    return SavedRules(tmp_path / "state")


@pytest.fixture
def policy(project):
    def make(mode="auto", *, sandboxed=False, protected=(), **lists):
        rules = Rules(**{name: tuple(map(Rule.parse, texts)) for name, texts in lists.items()})
        return Policy(project, mode, rules, sandboxed=sandboxed, protected=protected)

    return make


@pytest.fixture
def authorizer(policy, saved):
    def make(*guards, user=None, **options):
        return PolicyAuthorizer(policy(**options), guards, user, saved)

    return make


@pytest.fixture
def call(project):
    """Proposes a call as the gate would, for a few tools of the usual shapes."""

    def effect(tool, arguments):
        match tool, arguments:
            case "Bash", {"command": str(command), **flags}:
                return Runs(command, **flags)
            case "Read", {"file_path": str(name)}:
                return Reads((project / name).resolve())
            case "Write", {"file_path": str(name)}:
                return Writes((project / name).resolve())
            case "WebFetch", {"host": str(host)}:
                return Connects(host)
            case "mcp__db__query", _:
                return Uses(tool)
        raise ToolError(f"bad arguments for {tool}")

    def propose(tool, **arguments):
        effects = () if tool == "Todo" else (effect(tool, arguments),)
        return Proposal("call-1", tool, arguments, effects, lambda new: propose(tool, **new))

    return propose


@pytest.fixture
def user():
    """Makes an approver that gives these answers in turn, and keeps the prompts in `.asked`."""

    def make(*answers):
        async def approver(approval):
            approver.asked.append(approval)
            return answers[len(approver.asked) - 1]

        approver.asked = []
        return approver

    return make
