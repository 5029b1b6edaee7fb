"""Finding the test program in a command line. bash is the judge of its exit status."""

import os
import subprocess

import pytest

from tandem.policy.shell.suites import find_suite


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("pytest -q 2>&1 | tail -3", "pytest -q"),
        ("CI=1 timeout 60 uv run --no-sync python -B -m pytest", None),
        (".venv/bin/python3.12 -m unittest discover", None),
        ("cd web && npm test -- --run; echo $?", "cd web && npm test -- --run"),
        ("(cd web && ls); go test ./...", "go test ./..."),
        (". .venv/bin/activate; ruff check; pytest", ". .venv/bin/activate && pytest"),
        ("A=1 make; cargo test", "cargo test"),
        ("pnpm --filter app test", None),
        ("npx vitest run", None),
        ("./gradlew :app:test", None),
        ("mvn -q clean verify", None),
        ("make -C lib check", None),
        ("python3 tests/test_dates.py", None),
    ],
)
def test_it_is_named_with_what_it_needs(line, command):
    assert find_suite(line).command == (command or line)


@pytest.mark.parametrize(
    "line",
    [
        "echo pytest",
        "grep -r pytest .",
        "pip install pytest",
        "uv add pytest",
        "pnpm add vitest",
        "pytest --version",
        "pytest --collect-only -q",
        "cargo test --no-run",
        "make -n test",
        "! pytest",
        "for n in 1 2; do pytest; done",
        "cat test_a.py",
        "python3 -c 'import pytest'",
    ],
)
def test_other_lines_have_none(line):
    assert find_suite(line) is None


@pytest.mark.parametrize("status", [0, 5])
@pytest.mark.parametrize(
    "line",
    [
        "pytest",
        "echo é && pytest 2>&1",
        "pytest 2>&1 | tail -1",
        "pytest | grep absent",
        "pytest; echo $?",
        "pytest >/dev/null || true",
        "(pytest | head -1); false",
        "set -e -o pipefail; pytest | cat # why",
        "{\npytest\n} | cat\necho ${PIPESTATUS[0]}",
        "pytest &\nwait",
    ],
)
def test_its_own_status_decides_and_the_line_does_as_before(tmp_path, line, status):
    (program := tmp_path / "pytest").write_text(f"#!/bin/sh\necho ran\nexit {status}\n")
    program.chmod(0o755)

    def run(text):
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        done = subprocess.run(["bash", "-c", text], env=env, capture_output=True, text=True)
        return done.returncode, done.stdout

    suite, plain = find_suite(line), run(line)
    code, printed = run(suite.reporting("<passed>"))
    assert (code, printed.replace("<passed>", "")) == plain
    assert (code == 0 if suite.decides else "<passed>" in printed) == (status == 0)


@pytest.mark.parametrize("line", ["true || pytest", "exit 0; pytest", "pytest &"])
def test_a_line_that_can_succeed_without_it_does_not_decide(line):
    assert not find_suite(line).decides
