"""Grep and Glob: their arguments, and that neither says "nothing" without having looked."""

import subprocess
import unicodedata

import pytest

from kit import needs
from kit.toolbox import PlainContext
from tandem.workspace.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView
from tandem_tools.glob import Glob
from tandem_tools.grep import Grep
from tandem_tools.read import Read


@pytest.fixture(params=["with rg", "without rg"])
def use(request, world, monkeypatch):
    if request.param == "with rg":
        needs.program("rg")
    else:
        monkeypatch.setattr("tandem.workspace.search.grep.which", lambda name: None)

    async def use(tool, first, root=world.root, **arguments):
        view = ProjectView(root, Buffers(), Stage(), lambda path: path.name != ".env")
        name = "file_path" if tool == "Read" else "pattern"
        context = PlainContext(Glob(), Grep(), Read(), view=view)
        result = await context.call(tool, {name: first, **arguments})
        return "\n".join([result.text, *result.notes])

    return use


def sh(world, line):
    line = f'git() {{ command git -c user.name=a -c user.email=a@example.invalid "$@"; }}; {line}'
    return subprocess.check_output(line, shell=True, cwd=world.root, env=world.env, text=True)


@pytest.mark.parametrize(
    ("arguments", "flags"),
    [
        ({"-i": True}, "-ni"),
        ({"-C": 1}, "-nC1"),
        ({"-C": 2, "-A": 0, "-n": False}, "-B2"),
        ({"-A": 3}, "-nA3"),
        ({"output_mode": "count"}, "-c"),
        ({"output_mode": "files_with_matches"}, "-l"),
    ],
)
async def test_grep_prints_what_grep_prints(world, use, arguments, flags):
    world.save("a", "key\n1\n2\n3\n4\nkey\nkey key\n5\nKEY\n6\nkey\n")
    world.save("b", "0\nkey\n")
    assert await use("Grep", "key", **arguments) == sh(world, f"grep {flags} key a b").strip()


async def test_grep_filters_by_type_and_lists_of_globs(world, use):
    for name in ["a.py", "a.pyi", "b.ts", "c.zig", "test/d.py"]:
        world.save(name, "key\n")

    async def files(**arguments):
        return (await use("Grep", "key", output_mode="files_with_matches", **arguments)).split()

    assert await files(type="python", glob="!test") == ["a.py", "a.pyi"]
    assert await files(type="zig") == ["c.zig"]
    assert await files(glob="*.ts, *.{zig,pyi}") == ["a.pyi", "b.ts", "c.zig"]
    assert await files(glob=f"{world.root}/test/*.py") == ["test/d.py"]
    assert (await use("Grep", "key", head_limit=1)).startswith("a.py:1:key\nThese are only")


async def test_a_pattern_can_span_lines_whatever_their_ends(world, use):
    world.save("a", "x\r\n@cached\r\ndef f():\r\n  pass\r\n@cached\r\ndef g\r\n")
    found = await use("Grep", r"@cached\ndef")
    assert found == "a:2:@cached\na:3:def f():\na:5:@cached\na:6:def g"
    assert await use("Grep", "def f.*pass", multiline=True) == "a:3:def f():\na:4:  pass"
    assert (await use("Grep", r"def f[^\n]*\s+pass")).startswith("No matches")


@pytest.mark.parametrize(
    ("tool", "first", "arguments", "told"),
    [
        ("Glob", "deps/pad/*.js", {}, "deps/pad/i.js"),
        ("Glob", "*.js", {"path": "deps"}, "deps/pad/i.js"),
        ("Glob", "**/pad/*.js", {}, "ignored files match; name one, or its folder, as path: deps/"),
        ("Grep", "key", {"glob": "deps/pad/*.js"}, "deps/pad/i.js:1:key"),
        ("Grep", "key", {"glob": "*.log"}, "No file was searched, since none matches *.log"),
        ("Grep", "key", {"type": "rust"}, "none matches *.rs"),
        ("Glob", "app/[user-id]/*.[jt]s", {}, "app/[user-id]/p.ts"),
        ("Grep", "key", {"glob": "app/[[...all]]/*"}, "app/[[...all]]/p.ts:1:key"),
        ("Glob", "app/*", {}, "It matches folders"),
        ("Glob", "readme*", {}, "if case is ignored: README"),
        ("Glob", "*.@(js|ts)", {}, "Globs have only"),
        ("Glob", "*", {"path": "README"}, "is a file"),
        ("Glob", ".env", {}, "Private files"),
        ("Grep", r"one\|two", {}, "Use | for a choice"),
        ("Grep", r"\r$", {}, "use a command"),
        ("Grep", "key", {"path": "image.bin"}, "is binary"),
        ("Grep", "nothing", {}, "Not searched: links, and ignored"),
        ("Read", "i.ts", {}, "does not exist."),
        ("Read", "p.ts", {}, "Did you mean app/"),
        ("Read", "REDME", {}, "Did you mean README?"),
        ("Read", "café/9 AM.txt", {}, "1\tkey"),
        ("Glob", "café/9 AM*", {}, "9\u202fAM.txt"),
    ],
)
async def test_a_search_looks_or_says_why_not(world, use, tool, first, arguments, told):
    world.save(".gitignore", "deps/\n*.log\n")
    world.save("image.bin", "key\0\0")
    odd = unicodedata.normalize("NFD", "café/9\u202fAM.txt")
    routes = ["app/[user-id]/p.ts", "app/[[...all]]/p.ts"]
    for name in ["deps/pad/i.js", "a.log", "README", ".env", odd, *routes]:
        world.save(name, "key\n")
    assert told in await use(tool, first, **arguments)


async def test_an_ignored_folder_is_searched_wherever_the_glob_names_it(world, use):
    world.save(".gitignore", "dist/\ndeps/\n*.map\n")
    world.save("b/dist/.gitignore", "old.js\n")
    found = ["a/dist/i.js", "a/dist/i.map", "b/dist/deps/i.js"]
    for name in [*found, "b/dist/old.js", "deps/dist/i.js", "a/src/i.js", "a/src/i.map"]:
        world.save(name, "key\n")

    async def files(glob):
        return (await use("Grep", "key", glob=glob, output_mode="files_with_matches")).split()

    assert (await use("Glob", "**/dist/**/[io]*")).split() == await files("*/dist/**") == found
    assert await files("**/src/*") == ["a/src/i.js"]
    assert await files("deps/**, a/src/*") == ["a/src/i.js", "deps/dist/i.js"]


async def test_a_private_file_is_never_suggested(world, use):
    world.save("api/.env", "key\n")
    assert await use("Read", ".env") == ".env does not exist."


async def test_ignored_means_what_it_means_to_git(world, use):
    world.save(".gitignore", "*.gen\nbuild/\n*.c\n")
    (world.home / "config/git").mkdir()
    (world.home / "config/git/ignore").write_text("*.swp\n")
    names = "a a.swp a.gen kept.gen build/kept build/out sub/b sub/b.gen sub/b.mine sub/kept.gen"
    for name in names.split():
        world.save(name, "key\n")
    sh(world, "git init -q && git add -f .gitignore kept.gen build/kept sub/kept.gen")
    sh(world, "git commit -qm 1 && echo '*.mine' >> .git/info/exclude && git worktree add -q ../w")
    for name in ["b.mine", "b"]:
        (world.root.parent / "w" / name).write_text("key\n")

    for root in (world.root, world.root / "sub", world.root.parent / "w"):
        listed = sorted(sh(world, f"git -C {root} ls-files -co --exclude-standard").split())
        assert (await use("Glob", "**", root)).split() == listed
        found = await use("Grep", ".", root, output_mode="files_with_matches")
        assert found.split() == listed

    world.save("vendor/lib.c", "inner\n")
    sh(world, "git -C vendor init -q")
    assert await use("Grep", "inner") == "vendor/lib.c:1:inner"
