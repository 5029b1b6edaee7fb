import asyncio
import os
import subprocess

import pytest

from kit import needs
from tandem_tools.contract import ToolError


@pytest.fixture(params=["with rg", "without rg"], autouse=True)
def _either_way(request, monkeypatch):
    if request.param == "with rg":
        needs.program("rg")
    else:
        monkeypatch.setattr("tandem.workspace.search.grep.which", lambda name: None)


async def grep(project, pattern, under=".", glob=None, limit=100):
    matches = await project.view.grep(pattern, project.view.locate(under), glob, limit)
    return [f"{project.view.name_of(m.path)}:{m.line}:{m.text}" for m in matches]


async def files(project, *arguments):
    return [found.partition(":")[0] for found in await grep(project, "key", *arguments)]


async def glob(project, pattern):
    return [project.view.name_of(path) for path in await project.view.glob(pattern)]


async def test_a_staged_file_is_searched_as_merged_with_the_disk(project):
    for name in ["saved", "conflict", "removed"]:
        project.save(name, "one\ntwo\nthree\nfour\n" + "key\n" * (name == "removed"))
        await project.edit(name, "key" if name == "removed" else "one", "staged")
    project.save("saved", "one\ntwo\nthree\nfour key\n")
    project.save("conflict", "key\ntwo\nthree\nfour\n")
    assert await grep(project, "key") == ["conflict:1:key", "saved:4:four key"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "latin-1"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
async def test_a_match_that_only_the_stage_has_is_found(project, encoding, end):
    project.save("a", f"one{end}two{end}three{end}".encode(encoding))
    await project.edit("a", "two", "key")
    assert await grep(project, "^key$") == ["a:2:key"]
    await project.edit("a", "key", "clé")
    assert await grep(project, "^clé$") == ["a:2:clé"]


async def test_searches_see_the_view(project):
    for name in ["disk", "gone", "edited", "typed-away"]:
        project.save(name, "key\n")
    project.save("typed-in", "\n")
    project.sync("typed-in", "\nkey\n")
    project.sync("typed-away", "nothing\n")
    await project.view.delete(project.root / "gone")
    await project.edit("edited", "key", "a key")
    await project.view.write(project.root / "dir/new", "key\n")
    assert await grep(project, "key") == [
        "dir/new:1:key",
        "disk:1:key",
        "edited:1:a key",
        "typed-in:2:key",
    ]
    assert await files(project, "dir") == ["dir/new"]
    assert await glob(project, "*") == ["dir/new", "disk", "edited", "typed-away", "typed-in"]


async def test_what_is_left_out(project):
    project.save(".gitignore", "build/\n*.log\n")
    project.save("src/.gitignore", "!kept.log\n")
    project.save(".ignore", "src\n")
    project.save("../.gitignore", "*\n")
    hidden = [".git/config", "src/.git/x", "build/a", "src/a.log", "vault/a", "../outside/a"]
    for name in [*hidden, ".hidden", "src/kept.log"]:
        project.save(name, "key\n")
    project.save("binary", "key\n\0")
    (project.root / "door").symlink_to("../outside")
    (project.root / "window").symlink_to("../outside/a")
    os.mkfifo(project.root / "pipe")
    assert await files(project) == [".hidden", "src/kept.log"]
    assert await files(project, "src") == ["src/kept.log"]
    assert await files(project, "vault") == [] and await files(project, ".git") == [".git/config"]
    assert await files(project, "vault/a") == ["vault/a"], "the gate judges a file that is named"
    assert await files(project, "build") == ["build/a"]
    assert await glob(project, "{a,config,x,*.log}") == ["src/kept.log"]
    assert await glob(project, "door/*") == []


async def test_a_staged_ignore_file_counts(project):
    project.save(".gitignore", "a\n")
    project.save("a", "key\n")
    project.save("b", "key\n")
    await project.edit(".gitignore", "a", "b")
    assert await files(project) == ["a"] and project.view.is_ignored(project.root / "b")


@pytest.mark.parametrize(
    "pattern", ["^café$", "^caf.$", r"\bcaf\w\b", "(?i)CAFÉ", "caf(?=é)", r"\Acafé\Z", "af[^x]$"]
)
async def test_every_kind_of_text_file_matches(project, pattern):
    forms = {"cr": ("\r", "utf-8"), "crlf": ("\r\n", "utf-8-sig"), "latin": ("\n", "latin-1")}
    for name, (end, encoding) in (forms | {"wide": ("\r\n", "utf-16")}).items():
        project.save(name, f"one{end}café{end}three".encode(encoding))
    assert await grep(project, pattern) == [f"{name}:2:café" for name in [*forms, "wide"]]


async def test_anchors_know_every_line_end(project):
    project.save("cr", "a\rkey\rb")
    project.save("crlf", "a\r\nkey\r\nb")
    project.save("bom", "\ufeffkey")
    assert await grep(project, "^key$") == ["bom:1:key", "cr:2:key", "crlf:2:key"]


async def test_grep_filters_and_limits(project):
    for name in ["a.py", "b.md", "src/c.py", "src/deep/d.ts"]:
        project.save(name, "key\n")
    assert await files(project, ".", "*.py") == ["a.py", "src/c.py"]
    assert await files(project, ".", "!*.{py,md}") == ["src/deep/d.ts"]
    assert await files(project, "src", "deep/*") == ["src/deep/d.ts"]
    assert await files(project, ".", None, 2) == ["a.py", "b.md"]


async def test_globs(project):
    for name in ["a.py", "src/b.py", "src/deep/c.py", "src/[id].ts"]:
        project.save(name, "")
    assert await glob(project, "*.py") == ["a.py", "src/b.py", "src/deep/c.py"]
    assert await glob(project, "./*.py") == ["a.py"]
    assert await glob(project, "src/**/[b-c].p?") == ["src/b.py", "src/deep/c.py"]
    assert await glob(project, f"{project.root}/src/*.py") == ["src/b.py"]
    assert await glob(project, r"src/\[id\].*") == ["src/[id].ts"]
    assert await glob(project, "src/deep/") == ["src/deep/c.py"]
    project.save("a" * 200, "")
    assert await glob(project, "*a" * 40 + "b") == []
    for bad in ["../*", "/*", "{a,b}" * 20, "[z-a]"]:
        with pytest.raises(ToolError):
            await glob(project, bad)


async def test_bad_patterns_are_explained(project):
    with pytest.raises(ToolError, match="not a valid regular expression"):
        await grep(project, "key(")
    with pytest.raises(ToolError, match="does not exist"):
        await grep(project, "key", "nowhere")


@pytest.mark.parametrize(
    "pattern",
    [
        "a{3000000}",
        "a{3000000,}?",
        "((a{200}){200}){200}",
        "(" * 20 + "a" + ")+" * 20,
        "(a{999}[)(]){999}",
        r"(a{999}\)){999}",
        "(?x)a{3 000 # comment\n 000}",
        "(?x)(a{999} # )(\n) {999}",
        "(a{999})(?#comment){999}",
        "(?V1)(a{999}[[a])(]){999}",
        "(?fi)[ -\uffff]{5000}",
        "a{" + "9" * 5000 + "}",
        "a|" * 10_000,
        "(?R)",
    ],
    ids=lambda pattern: ascii(pattern[:30]),
)
async def test_a_pattern_that_would_take_too_much_memory_is_refused(project, pattern):
    project.save("a", "a\n")
    for under in (".", "a"):
        with pytest.raises(ToolError, match=r"too large|Shorten|its own groups"):
            await grep(project, pattern, under)


async def test_large_but_cheap_patterns_work(project):
    project.save("a", "k" * 1200 + "\n")
    many_groups = "|".join(["([0-9a-k]{1,4}:?){1,7}"] * 30)
    for pattern in [".{1000,}", r"k\w{0,5000}", "k{1,3000000}", many_groups, "(?x) (k+ k){2} # a"]:
        assert len(await grep(project, pattern)) == 1, pattern
    assert await grep(project, r"a\{3000000}|[{]3000000}|\(?R") == []


async def test_a_catastrophic_pattern_leaves_the_loop_running(project, monkeypatch):
    monkeypatch.setattr("tandem.workspace.search.grep._SECONDS_A_MATCH", 0.3)
    project.save("a", "a" * 80 + "!\naa\n")
    searching = asyncio.create_task(grep(project, "^(a|aa|a?a)+$"))
    turns = 0
    while not searching.done():
        turns += 1
        await asyncio.sleep(0)
    with pytest.raises(ToolError, match="too long"):
        await searching
    assert turns > 1000


async def test_ignores_agree_with_git(project):
    rules = ["*.o", "!keep.o", "/top", "out/", "!out/a", "doc/**/*.tmp", "cache/**", "!cache/b"]
    more = ["!src", r"\#x", "sp\\ ", "trail  ", "[!a-c]z", "**/deep/er", "#c", "[[:digit:]]n"]
    project.save(".gitignore", "\ufeff" + "\r\n".join(rules + more))
    project.save("only/.gitignore", "*\n!*/\n!*.py\n")
    names = "a.o keep.o src/b.o top src/top out/a src/out doc/a.tmp doc/x/y/a.tmp cache/a cache/b"
    others = "#x #c trail az dz x/deep/er/a only/a only/d/a.py only/d.py/a 1n"
    for name in [*names.split(), *others.split(), "sp "]:
        project.save(name, "")
    git = [needs.program("git"), "-c", f"core.excludesFile={os.devnull}", "-C", project.root]
    subprocess.run([*git, "init", "-q"], check=True)
    listed = subprocess.check_output([*git, "ls-files", "-oz", "--exclude-standard"], text=True)
    assert await glob(project, "**") == sorted(listed.split("\0")[:-1])
