import pytest

from tandem.workspace.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Reads, ToolError, Writes
from tandem_tools.delete import Delete
from tandem_tools.edit import Edit
from tandem_tools.glob import Glob
from tandem_tools.grep import Grep
from tandem_tools.move import Move
from tandem_tools.read import Read
from tandem_tools.write import Write


class Bench:
    """A call's context over a real view. It is its own record of what has been seen."""

    def __init__(self, root):
        self.root, self.room, self.known, self.seen = root, 30_000, set(), self
        self.view = ProjectView(root, Buffers(), Stage(), lambda path: path.name != ".env")

    def knows(self, path, text):
        return (path, text) in self.known

    def wrote(self, path, text):
        self.known.add((path, text))

    def edited(self, path, before, after):
        if self.knows(path, before):
            self.wrote(path, after)

    def save(self, name, data, *, known=False):
        path = self.root / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        if known:
            self.wrote(path, data)
        return path

    def staged(self, name):
        return self.view.stage.get(self.root / name).new

    async def use(self, tool, *values, **named):
        named |= dict(zip(tool.arguments.model_fields, values, strict=False))
        return await tool().run(tool.arguments(**named), self)

    async def fails(self, tool, *values, **named):
        before = self.view.stage.changes()
        with pytest.raises(ToolError) as error:
            await self.use(tool, *values, **named)
        assert self.view.stage.changes() == before
        return str(error.value)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path.resolve())


def source(count):
    return "".join(f"value_{n} = compute({n}, 'ordinary')\n" for n in range(1, count + 1))


async def test_read_numbers_plain_lines(bench):
    bench.save("a", b"\xef\xbb\xbfone\r\n\x0c\xff\rthree")
    assert (await bench.use(Read, "a")).text == "1\tone\n2\t\x0c\ufffd\n3\tthree"
    result = await bench.use(Read, "a", offset=3, limit=5, fresh=True)
    assert (result.text, result.notes, result.excerpt.fresh) == ("3\tthree", (), True)
    assert "ends at line 3" in await bench.fails(Read, "a", offset=4)
    bench.save("empty", "")
    assert (await bench.use(Read, "empty")).notes == ("The file is empty.",)


@pytest.mark.parametrize("text", ["x\n" * 5000, source(3000), ("😀" * 1999 + "\n") * 20], ids=len)
async def test_read_stops_in_time_and_says_how_to_go_on(bench, text):
    bench.save("a", text)
    result = await bench.use(Read, "a")
    shown = len(result.excerpt.window)
    assert shown <= 2000 and len(result.text.encode()) <= bench.room - 600
    assert f"offset={shown + 1}" in result.notes[0]
    bench.room = None
    assert len((await bench.use(Read, "a")).excerpt.window) == text.count("\n")


async def test_read_cuts_long_lines_and_shows_more_of_one_alone(bench):
    bench.save("a", "short\n" + "x" * 9000 + "\n" + "😀" * 90_000)
    whole = await bench.use(Read, "a")
    assert whole.excerpt.is_cut(1) and "limit=1" in whole.notes[0]
    assert (await bench.use(Read, "a", offset=2, limit=1)).text == "2\t" + "x" * 9000
    assert len((await bench.use(Read, "a", offset=3)).text.encode()) <= bench.room - 600


async def test_edit_is_literal_and_unique(bench):
    bench.save("a", "x.y\r\ntwice\r\naaa twice\r\n")
    assert "2 times in a, at lines 2, 3" in await bench.fails(Edit, "a", "twice", "once")
    assert "2 times" in await bench.fails(Edit, "a", "aa", "b")
    assert "same" in await bench.fails(Edit, "a", "x", "x")
    assert "empty" in await bench.fails(Edit, "a", "", "x")
    assert (await bench.use(Edit, "a", ".y\r\n", "\\1\n")).text == "Edited a at line 1."
    assert "2 places" in (await bench.use(Edit, "a", "twice", "1\n2", replace_all=True)).text
    assert bench.staged("a").data == b"x\\1\r\n1\r\n2\r\naaa 1\r\n2\r\n"


@pytest.mark.parametrize(
    ("old", "hint"),
    [
        ("value_240 = compute(240, 'ordnary')", ""),
        ('compute(240, "ordinary")', ""),
        ("  value_240 = compute(240, 'ordinary')\n  value_241 =", "whitespace"),
        ("240\tvalue_240 = compute(240, 'ordinary')", "line numbers"),
        (source(300).replace("(240,", "(0,"), ""),
    ],
    ids=range(5),
)
async def test_a_miss_shows_the_nearest_lines(bench, old, hint):
    bench.save("a", source(400))
    error = await bench.fails(Edit, "a", old, "new")
    assert "240\tvalue_240 = compute(240, 'ordinary')" in error
    assert hint in error and len(error) < 2000


async def test_a_miss_in_minified_text_stays_short(bench):
    bench.save("a", "var a=1;" * 50_000 + "function needle(x){return x+1}" + "var b=2;" * 50_000)
    error = await bench.fails(Edit, "a", "function needle(x){return x+2}", "")
    assert "return x+1" in error and len(error) < 400


async def test_edit_refuses_what_the_encoding_cannot_hold(bench):
    bench.save("a", b"caf\xe9\n")
    assert "cannot hold" in await bench.fails(Edit, "a", "caf", "日")


async def test_write_replaces_only_what_the_caller_knows(bench):
    bench.save("unread", "1\n")
    await bench.use(Edit, "unread", "1", "2")
    assert "Read it first" in await bench.fails(Write, "unread", "3\n")
    bench.save("read", "1\n", known=True)
    await bench.use(Edit, "read", "1", "2")
    await bench.use(Write, "read", "3\n")
    await bench.use(Write, "dir/new", "1\r\n")
    await bench.use(Write, "dir/new", "2\n")
    assert (bench.staged("read").data, bench.staged("dir/new").data) == (b"3\n", b"2\r\n")
    bench.save("read", "the user's\n")
    assert "Read it first" in await bench.fails(Write, "read", "4\n")
    assert "folder" in await bench.fails(Write, "dir", "")
    assert "is a file" in await bench.fails(Write, "read/inner", "")


async def test_write_keeps_the_bytes_of_unchanged_lines(bench):
    path = bench.save("a", b"\xef\xbb\xbf\xff\r\nb\nc\r\n")
    bench.wrote(path, "\ufffd\nb\nc\n")
    await bench.use(Write, "a", "\ufffd\nb\nC\n")
    assert bench.staged("a").data == b"\xef\xbb\xbf\xff\r\nb\nC\r\n"


@pytest.mark.parametrize(
    "line",
    [
        "# ... rest of the file unchanged ...",
        "    // ... existing code ...",
        "/* Rest of the class remains the same */",
        "<!-- other sections unchanged -->",
        "# (remaining methods stay the same)",
        "... rest unchanged",
        "# rest unchanged",
        "[... omitted for brevity ...]",
        "{/* … previous code … */}",
    ],
)
async def test_write_refuses_an_elision_unless_the_file_held_it(bench, line):
    bench.save("a", source(9), known=True)
    assert line.strip() in await bench.fails(Write, "a", f"x\n{line}\n")
    bench.save("b", f"{line}\n", known=True)
    assert (await bench.use(Write, "b", f"x\n{line}\n")).ok


@pytest.mark.parametrize(
    "line",
    [
        "    ...",
        "    ...rest,",
        "    ...unchanged,",
        "# The rest of the file is parsed lazily.",
        "# Returns the input unchanged.",
        "# Wait for the server...",
        "[1, 2, ...]",
    ],
)
async def test_write_takes_lines_that_only_resemble_an_elision(bench, line):
    bench.save("a", source(9), known=True)
    await bench.use(Write, "a", f"{line}\n")
    assert bench.staged("a").data == f"{line}\n".encode()


@pytest.mark.parametrize(
    "notice",
    [
        "[a.py, read 3: lines 1-400 of 400]",
        "[lines 1-197 unchanged: see lines 1-197 of read 1]",
        "[deleted here: lines 5-7 of read 1]",
        "[Lines that you already hold are left out. Read with fresh=true sends them all.]",
        "var a[… line cut; it has 9,000 characters]",
    ],
)
async def test_a_notice_from_read_never_reaches_a_file(bench, notice):
    bench.save("a", "x\n", known=True)
    assert "notice" in await bench.fails(Write, "a", f"y\n{notice}\n")
    assert "notice" in await bench.fails(Write, "new", notice)
    assert "notice" in await bench.fails(Edit, "a", "x", notice)


async def test_edits_follow_a_link_but_move_and_delete_take_it_itself(bench):
    real = bench.save("real", "1\n")
    for name in ["one", "two"]:
        (bench.root / name).symlink_to("real")
    await bench.use(Edit, "one", "1", "2")
    await bench.use(Delete, "one")
    await bench.use(Move, "two", "three")
    assert bench.staged("one") is bench.staged("two") is None and bench.staged("three").link
    assert (await bench.use(Read, "three")).text == "1\t2"
    effects = Edit().effects(
        Edit.arguments(file_path="three", old_string="", new_string=""), bench.view
    )
    assert effects == [Reads(real), Writes(real)]


async def test_move_keeps_bytes_and_mode_and_overwrites_nothing(bench):
    bench.save("image", b"\0\xff").chmod(0o755)
    bench.save("taken", "")
    assert "exists" in await bench.fails(Move, "image", "taken")
    assert "not exist" in await bench.fails(Move, "missing", "new")
    assert "folder" in await bench.fails(Delete, ".")
    await bench.use(Move, "image", "dir/image")
    assert (bench.staged("dir/image").data, bench.staged("dir/image").mode) == (b"\0\xff", 0o755)
    await bench.use(Move, "dir/image", "image")
    assert not bench.view.stage


async def test_move_cannot_expose_a_hidden_file(bench):
    secret = bench.save(".env", "token\n")
    assert Reads(secret) in Move().effects(
        Move.arguments(source=".env", destination="a"), bench.view
    )
    assert "private" in await bench.fails(Move, ".env", "a")


async def test_searches_stay_short_and_say_so(bench):
    bench.save("a.js", "x" * 5000 + "needle" + "y" * 5000 + "\n" + "needle\n" * 300)
    result = await bench.use(Grep, "needle")
    first, second, *_ = result.text.split("\n")
    assert "xneedley" in first and len(first) < 400 and second == "a.js:2:needle"
    assert "first 200" in result.notes[0]
    assert (await bench.use(Grep, "nothing", path="")).text == "No matches."
    assert (await bench.use(Glob, "*.js")).text == "a.js"
    bench.room = None
    assert (await bench.use(Grep, "needle")).text.count("\n") == 300


async def test_read_lists_a_folder_as_the_view_has_it(bench):
    for name in ("src/deep/er", "build", "empty"):
        (bench.root / name).mkdir(parents=True)
    for name in ("src/a.py", "src/gone.py", "src/deep/b.py", "src/deep/er/c.py", "build/x", ".env"):
        bench.save(name, "")
    bench.save(".gitignore", "build/\n")
    await bench.use(Delete, "src/gone.py")
    await bench.use(Write, "new/d.py", "")

    async def listed(name, **more):
        return (await bench.use(Read, name, **more)).text.split("\n")[1:]

    assert await listed(".") == [".gitignore", "new/", "src/"]
    assert await listed("src") == ["src/a.py", "src/deep/"]
    assert await listed("new") == ["new/d.py"]
    assert await listed("build") == ["build/x"]
    assert await listed(".", offset=2, limit=1) == ["new/"]
    assert "no files" in (await bench.use(Read, "empty")).text
    assert "2 entries" in await bench.fails(Read, "src", offset=3)


async def test_a_long_listing_says_how_to_read_on(bench):
    for number in range(600):
        bench.save(f"{number:03}.txt", "")
    first = await bench.use(Read, ".")
    assert first.text.endswith("\n499.txt") and "offset=501" in first.notes[0]
    rest = await bench.use(Read, ".", offset=501)
    assert rest.text.endswith("\n599.txt") and not rest.notes


async def test_a_script_cannot_take_a_listing_for_a_files_text(bench):
    bench.room = None
    assert "folder" in await bench.fails(Read, ".")
