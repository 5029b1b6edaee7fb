"""What saves a chat steps and cache misses."""

import json

import pytest

from kit.model import Failure
from kit.world import KEY, numbered, read
from tandem.app.prompt.outline import outline


@pytest.fixture
def claude(world, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    world.configure(model="anthropic/claude-sonnet-5-5", api_base=world.model.url)


def for_an_hour(request):
    return '"ttl": "1h"' in json.dumps(request.body)


async def test_the_cache_is_kept_for_an_hour_where_a_review_is_likely(world, agent, claude):
    await agent.run()
    await agent.run(chat="last")
    agent.attend()
    session = await agent.start()
    await session.wait()
    await session.compact()
    assert [*map(for_an_hour, world.model.requests)] == [False, True, True]
    assert not for_an_hour(world.model.summaries[0])


async def test_a_long_chat_is_compacted_between_tasks_once_that_is_cheaper(world, agent, claude):
    for n in range(26):
        world.save(f"f{n}.py", numbered(600, f"f{n}"))
    await agent.run([read(f"f{n}.py") for n in range(26)])
    assert world.model.requests[-1].size > 600_000
    await agent.run(chat="last", settings={"context_window": 10**6})
    assert not world.model.summaries

    world.model.summary = Failure(400, "Not now.")
    await agent.run(chat="last")
    assert world.model.summaries and not agent.of_type("compacted")

    world.model.summary = "They are all alike."
    await agent.run(chat="last")
    assert world.model.requests[-1].size < 50_000 and "all alike" in world.model.requests[-1].text


async def test_the_outline_comes_once_follows_the_rules_and_outlasts_compaction(world, agent):
    for name in ("src/shop/a.py", "private/x", "node_modules/x", ".venv/bin/python"):
        world.save(name, "")
    world.save("pyproject.toml", "\ufeff[tool.pytest]\r\n")
    world.configure(permissions={"deny": ["read(private/**)"]})
    await agent.run()
    session = await agent.start(chat="last")
    await session.wait()
    await session.compact()
    await agent.run(chat="last")
    for text in (request.text for request in world.model.requests):
        assert text.count("top: src/shop/, pyproject.toml\n") == 1
        assert "`.venv/bin/python -m pytest`" in text


async def test_a_first_prompt_that_stays_is_the_only_one_with_the_outline(world, agent):
    for n in range(8):
        world.save(f"f{n}.py", numbered(300, f"f{n}"))
    await agent.run(*(read(f"f{n}.py") for n in range(8)), settings={"context_window": 16_000})
    assert world.model.summaries
    assert world.model.requests[-1].text.count("The project's top") == 1


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (
            {"package.json": '{"scripts": {"test": "vitest"}}', "pnpm-lock.yaml": ""},
            "pnpm run test",
        ),
        ({"package.json": r'{"scripts": {"test": "echo \"Error: no test\""}}'}, None),
        ({"go.mod": "", "Makefile": "test: build\r\n"}, "go test ./...` or `make test"),
        ({"pytest.ini": "", "uv.lock": ""}, "uv run python -m pytest"),
        ({"requirements.txt": "", "manage.py": ""}, "python3 manage.py test"),
        ({"pytest.ini": "", "src/shop/a.py": ""}, "PYTHONPATH=src python3 -m pytest"),
        ({"Makefile": "test := 1\n"}, None),
    ],
)
def test_the_test_command_follows_from_the_manifests(world, files, command):
    for name, text in files.items():
        world.save(name, text)
    text = outline(world.root, lambda path: True, with_tests=True)
    assert text.endswith(f"run with `{command}`.]") if command else "tests" not in text


def test_a_crowded_project_takes_under_a_kilobyte(world):
    for n in range(400):
        world.save(f"{'src/' * (n % 2)}földer {n}/x", "")
    for name in ("pyproject.toml", "package.json", "Cargo.toml", "go.mod", "pom.xml"):
        world.save(name, 'pytest "test": "x"')
    text = outline(world.root, lambda path: True, with_tests=True)
    assert len(text.encode()) < 1_000 and "Python" in text
