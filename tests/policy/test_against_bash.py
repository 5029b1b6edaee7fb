"""Generated lines run in real bash: whatever the policy allows starts nothing that it should not.

The only programs within the lines' reach are wrappers, and markers that just note their name.
"""

import os
import random
import shlex
import subprocess

import pytest

from kit.needs import program
from tandem.policy.policy import Policy
from tandem.policy.rules.syntax import Rule, Rules
from tandem_tools.contract import Runs

LINES = int(os.environ.get("GENERATED_LINES", "1500"))
WRAPPERS = ("bash", "env", "nice", "timeout", "xargs", "find")

GOOD = ["good", "good a b", "'good' \"$x\"", "good 'bad; bad'", "echo bad", "good > open", "x=good"]
BAD = [
    "bad",
    "bad a",
    "b'a'd",
    "\\bad",
    "ba\\\nd",
    "$'b\\x61d'",
    "{bad,a}",
    "b${none}ad",
    "$(echo bad)",
    "x=1 bad",
    "good > locked",
    "good 2>> locked",
    "cd sub; good > ../locked",
    "x='a[$(bad)]'; good $((x))",
]
JOINS = ["; ", " && ", " || ", " | ", " & ", "\n", "\n\\\n", " # c\n", " |& "]
SHAPES = [
    "({})",
    "( {} )",
    "{{ {}; }}",
    "! {}",
    "time {}",
    "good $({})",
    'good "a $({})"',
    "good `{}`",
    "good ${{y:-$({})}}",
    'good "${{y:-`{}`}}"',
    "good <({})",
    "good <<< $({})",
    "y=$({})",
    "good <<END\n $({})\nEND\ngood",
    "good <<END\n`{}`\nEND\ngood",
    "good <<'END'\n{}\nEND\ngood",
    "good <<END | {}\na\nEND\ngood",
    "if {}; then good; fi",
    "for i in 1; do {}; done",
    "case a in a) {};; esac",
    "f() {{ {}; }}; f",
    "[[ -n $({}) ]]",
    "good $((1 + 0$({})))",
    "env {}",
    "command {}",
    "nice -n 1 {}",
    "timeout 5 {}",
    "echo a | xargs {}",
    "find sub -exec {} \\;",
]
QUOTING_SHAPES = ["bash -c {}", "eval {}", "echo {} | bash", "bash <<< {}", "good {}"]
NOISE = [*"\\'\"`$#;|&(){}<>\n\t\r !=-", "\\\n", "$(", "${", "<<", " bad ", "\nbad\n"]

ALLOW_LIST = Rules(
    allow=tuple(
        Rule.parse(f"run({name} *)") for name in ("good", "echo", "f", "[[", "eval", *WRAPPERS)
    ),
    deny=(Rule.parse("write(locked)"),),
)
DENY_LIST = Rules(
    allow=(Rule.parse("run(*)"),), deny=(Rule.parse("run(bad *)"), Rule.parse("write(locked)"))
)


def compound(dice, depth):
    roll = dice.random()
    if depth == 0 or roll < 0.15:
        return dice.choice(BAD if dice.random() < 0.3 else GOOD)
    if roll < 0.45:
        return dice.choice(JOINS).join(compound(dice, depth - 1) for _ in range(2))
    if roll < 0.57:
        return dice.choice(QUOTING_SHAPES).format(shlex.quote(compound(dice, depth - 1)))
    return dice.choice(SHAPES).format(compound(dice, depth - 1))


def garbled(dice, line):
    for _ in range(dice.randint(1, 2)):
        at = dice.randrange(len(line) + 1)
        line = line[:at] + dice.choice(NOISE) + line[at + (dice.random() < 0.3) :]
    return line


@pytest.fixture
def bash(tmp_path):
    """Runs a line, and returns what happened: the markers that ran, and `locked` if written."""
    root, programs, log = tmp_path / "project", tmp_path / "bin", tmp_path / "log"
    (root / "sub").mkdir(parents=True)
    programs.mkdir()
    for name in WRAPPERS:
        (programs / name).symlink_to(program(name))
    for name in ("good", "bad"):
        (programs / name).write_text(f"#!/bin/sh\necho {name} >> {shlex.quote(str(log))}\n")
        (programs / name).chmod(0o755)

    def run(line):
        log.write_text("")
        # The pipes stay open until background jobs have ended too.
        subprocess.run(
            [programs / "bash", "-c", line],
            cwd=root,
            env={"PATH": str(programs), "HOME": str(root)},
            input=b"",
            capture_output=True,
            timeout=20,
        )
        happened = set(log.read_text().split())
        if (root / "locked").exists():
            (root / "locked").unlink()
            happened.add("locked")
        return happened

    run.root = root
    return run


@pytest.mark.parametrize("line", BAD)
def test_each_bad_part_really_does_harm(bash, line):
    assert bash(line) & {"bad", "locked"}


@pytest.mark.parametrize("garble", [False, True], ids=["well-formed", "garbled"])
def test_no_unallowed_part_ever_runs(bash, garble):
    dice = random.Random(4)
    policies = [Policy(bash.root, "auto", one, sandboxed=False) for one in (ALLOW_LIST, DENY_LIST)]
    escaped, worked = [], 0
    for _ in range(LINES):
        line = compound(dice, 3)
        line = garbled(dice, line) if garble else line
        if any(policy.judge([Runs(line)]).decision == "allow" for policy in policies):
            happened = bash(line)
            worked += "good" in happened
            if happened & {"bad", "locked"}:
                escaped.append(line)
    assert escaped == []
    assert worked > LINES / 20, "a policy that refuses everything would prove nothing"
