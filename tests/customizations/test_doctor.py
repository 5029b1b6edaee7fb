import json
import sys
from pathlib import Path

SERVER = str(Path(__file__).parents[1] / "tools" / "programs" / "mcp_server.py")


def lines_of(world):
    done = world.cli("doctor")
    assert done.code == 0
    lines = done.out.decode().splitlines()
    return lambda grade, *words: any(
        line.startswith(grade) and all(word in line for word in words) for line in lines
    )


def test_each_file_is_listed_with_what_of_it_is_in_force(world, mine, claude):
    claude(deny=["Bash(rm:*)"], allow=["Bash(make:*)"], defaultMode="plan")
    mine(".claude/CLAUDE.md", "Mine.")
    world.save("AGENTS.md", "Ours. @docs/gone.md @alice @types/node")
    world.save(".claude/commands/ship.md", "---\nmodel: opus\n---\nShip.")
    others = [
        "CLAUDE.md",
        "web/AGENTS.md",
        "web/.claude/commands/a.md",
        ".windsurfrules",
        ".claudeignore",
        ".claude/skills/flat.md",
        ".claude/skills/README.md",
        ".claude/skills/group/deep/SKILL.md",
    ]
    for name in others:
        world.save(name, "Text.")
    has = lines_of(world)
    assert has("ok", ".claude/settings.json", "1 deny rule")
    assert has("warn", ".claude/settings.json", "claude_settings", "1 allow rule")
    assert has("warn", ".claude/settings.json", "permissions.defaultMode")
    assert has("ok", "~/.claude/CLAUDE.md") and has("ok", "web/AGENTS.md")
    assert has("ok", "command ship") and has("warn", "ship.md", "model")
    assert has("warn", " CLAUDE.md", "AGENTS.md comes first")
    assert has("warn", " AGENTS.md", "docs/gone.md") and not has("warn", "alice")
    assert has("warn", "web/.claude/commands") and has("warn", ".windsurfrules")
    assert has("warn", ".claudeignore", "deny")
    assert has("warn", "skills/flat.md", "SKILL.md") and has("warn", "skills/group", "SKILL.md")
    assert not has("warn", "README") and not has("warn", "types/node")


def test_each_server_is_tried_but_none_of_an_untrusted_project(world):
    servers = {
        "zoo": {"command": sys.executable, "args": [SERVER]},
        "marks": {"command": "touch", "args": ["started"]},
    }
    world.save(".mcp.json", json.dumps(servers))
    assert lines_of(world)("warn", ".mcp.json", "tandem trust") and world.text("started") is None
    world.cli("trust")
    has = lines_of(world)
    assert has("ok", "'zoo' has 10 tools") and has("warn", "'marks' is not available")
    assert world.text("started") == ""


def test_git_the_toolchain_and_a_watcher_are_tried_in_the_sandbox(world):
    world.configure(sandbox="require")
    (programs := world.home / "bin").mkdir()
    (world.home / "versions").write_text("20\n")
    (programs / "node").write_text(f"#!/bin/sh\ncat {world.home}/versions\n")
    (programs / "node").chmod(0o755)
    world.env["PATH"] = f"{programs}:{world.env['PATH']}"
    world.save("package.json", "{}")
    done = world.cli("doctor")
    text = done.out.decode()
    assert done.code == 1 and "git works" in text and "A file watcher works" in text
    assert "node fails" in text and "sandbox_read" in text
    world.configure(sandbox_read=["~/versions"])
    assert lines_of(world)("ok", "node works: 20")
    assert not world.cli("chats", "--json").out
