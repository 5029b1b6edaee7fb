"""Without a sandbox, a command that can only read needs no yes. And what `Always allow` offers."""

import subprocess

import pytest

from tandem.policy.policy import Policy
from tandem.policy.rules.syntax import Rule, Rules
from tandem.workspace.disk.files import FileState
from tandem.workspace.stage import Change, Stage
from tandem_tools.contract import Runs

GIT = "git -c user.name=a -c user.email=a@example.invalid"


@pytest.fixture
def root(tmp_path):
    (root := tmp_path.resolve() / "project").mkdir()
    for name in ("a.txt", "b.txt", "src/x.py", ".env", "private/notes", "../outside"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("text\n")
    (root / "link").symlink_to(".env")
    shell(root, f"git init -q && git add .env && {GIT} commit -qm 1")
    shell(root, f"git add src *.txt && {GIT} commit -qm 2")
    return root


def shell(root, line):
    subprocess.run(line, shell=True, cwd=root, check=True)


def judge(root, line, *staged, mode="auto", sandboxed=False, **rules):
    rules = Rules(**{kind: (Rule.parse(text),) for kind, text in rules.items()})
    policy = Policy(root, mode, rules, sandboxed=sandboxed, stage=Stage(staged))
    return policy.judge([Runs(line, unsandboxed=sandboxed)])


LOOKS = """
    ls -la
    ls src | head -1
    wc -l *.txt
    cat a.txt b.txt 2>/dev/null | sort -u | uniq -c
    sed -n '1,20p;$p' a.txt
    cd src && tail -n 5 x.py
    grep -rn --include='*.py' text src
    grep -e .env a.txt
    find . -name '*.py' -not -path './.git/*'
    wc -l < a.txt; echo done
    git status -s
    git --no-pager log --oneline -5
    git diff HEAD -- src
    git show --stat HEAD
"""
ASKS = """
    cat .env
    cat .e*
    cat l*
    cat link
    cat < .env
    cat ../outside
    cat ~/x
    cat /proc/self/environ
    cat $HOME/x
    cat $(echo .env)
    cat {.env,a.txt}
    cd .. && cat outside
    ls ..
    ls ../*
    grep -r text
    grep -f .env a.txt
    grep --file .env a.txt
    grep -e text .env
    grep -R text src
    diff . src
    head a.txt -n .env
    wc --files0-from=a.txt
    sort -o b.txt a.txt
    sort -uo b.txt a.txt
    uniq a.txt b.txt
    uniq *.txt
    sed -i d a.txt
    sed -n 'w b.txt' a.txt
    sed -n '1e id' a.txt
    sed -n '1r .env' a.txt
    find . -delete
    find . -name x -exec rm {} +
    find -L .
    echo x > a.txt
    ls >> a.txt
    ls; touch x
    ./ls
    PATH=. ls
    env ls
    for PATH in .; do ls; done
    ls() { ls | ls; }; ls
    echo .env | xargs cat
    git branch new
    git -c core.pager=id log
    git log -p
    git log --output=a.txt
    git diff --no-index a.txt .env
    git diff ../outside a.txt
    git diff HEAD~1
    git show HEAD~1
    git show HEAD:.env
    git stash
"""


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def test_what_only_looks_is_allowed_and_the_rest_asks(root):
    assert [line for line in lines(LOOKS) if judge(root, line).decision != "allow"] == []
    assert [line for line in lines(ASKS) if judge(root, line).decision != "ask"] == []


def test_only_in_mode_auto_without_a_sandbox_and_under_the_rules(root):
    assert judge(root, "ls", mode="ask").decision == "ask"
    assert judge(root, "ls", sandboxed=True).decision == "ask"
    assert judge(root, "ls", deny="run(ls *)").decision == "deny"
    assert judge(root, "ls", ask="run(ls *)").decision == "ask"
    for line in ("cat private/notes", "ls private", "find .", "grep -r x private"):
        assert judge(root, line, deny="read(private/**)").decision == "ask", line


def test_git_does_not_print_a_secret_that_has_changed(root):
    (root / ".env").write_text("changed\n")
    assert [judge(root, f"git {each}").decision for each in ("diff", "status")] == ["ask", "allow"]


def test_a_program_of_the_project_does_not_pass_for_the_systems(root, monkeypatch):
    (root / "src/ls").touch(0o755)
    monkeypatch.setenv("PATH", str(root / "src"), prepend=":")
    assert judge(root, "ls").decision == "ask"


@pytest.mark.parametrize(
    ("line", "after_edit", "after_new_file"),
    [
        ("cat a.txt", "allow", "allow"),
        ("git log", "allow", "allow"),
        ("cat src/x.py", "ask", "allow"),
        ("ls src", "allow", "ask"),
        ("ls -l src", "ask", "ask"),
        ("cat src/*.py", "ask", "ask"),
        ("grep -r x src", "ask", "ask"),
        ("git status", "ask", "ask"),
    ],
)
def test_it_asks_if_it_would_have_to_see_a_staged_edit(root, line, after_edit, after_new_file):
    edit = Change(root / "src/x.py", FileState(b"text\n"), FileState(b"new\n"))
    new = Change(root / "src/y.py", None, FileState(b"new\n"))
    assert [judge(root, line, each).decision for each in (edit, new)] == [
        after_edit,
        after_new_file,
    ]


@pytest.mark.parametrize(
    ("line", "decision"),
    [
        ("make test 2>&1 | tail -20 | grep -v ok", "allow"),
        ("make test && cat a.txt", "ask"),  # by then, it may be another file
        ("echo x > a.txt; make test", "ask"),
    ],
)
def test_beside_an_allowed_program_only_filters_need_no_rule(root, line, decision):
    assert judge(root, line, allow="run(make test)").decision == decision


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("cargo test --lib parser", "cargo test *"),
        ("git commit -m 'a b'", "git commit *"),
        ("./gradlew build", "./gradlew build *"),
        ("npm run test:unit -- -u", "npm run test:unit *"),
        ("uv run pytest -q tests", "uv run pytest *"),
        ("python3 -m pytest -x", "python3 -m pytest *"),
        *(
            (line, line)
            for line in (
                "python3 script.py",
                "uv run python script.py",
                "npx cowsay",
                "rm -r build",
                "git -C src push",
                "git config user.name a",
                "git checkout main",
                "terraform apply",
                "docker run alpine",
                "sudo make install",
                "touch one",
            )
        ),
    ],
)
def test_always_allow_offers_a_prefix_unless_that_would_allow_anything(root, line, rule):
    assert str(judge(root, line).remedy) == f"run({rule})"
