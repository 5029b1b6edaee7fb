import asyncio
import json
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.core.history.read_ledger import ReadLedger
from tandem.core.messages import ToolOutput
from tandem.journal.messages import decode_message, encode_message
from tandem.workspace.buffers import Buffers
from tandem.workspace.merge.diff import matching_blocks
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Excerpt, ToolError
from tandem_tools.read import Read

FILE = Path("/project/a.py")


def lines_of(count):
    return [f"line_{n} = 'some text that makes the line an ordinary length'" for n in range(count)]


def send(ledger, lines, window=None, **more):
    return ledger.send(Excerpt(FILE, "a.py", lines, window or range(len(lines)), **more))[1]


def test_a_reread_says_what_moved_what_went_and_how_to_get_it_all():
    ledger, old = ReadLedger(matching_blocks), lines_of(110)
    send(ledger, old)
    text = send(ledger, [*old[:10], "new = 1", *old[10:50], *old[55:]])
    notices = [line for line in text.splitlines() if line.startswith("[")]
    assert notices == [
        "[a.py, read 2: lines 1-106 of 106]",
        "[lines 1-8 unchanged: see lines 1-8 of read 1]",
        "[lines 14-49 unchanged: see lines 13-48 of read 1]",
        "[deleted here: lines 51-55 of read 1]",
        "[lines 54-106 unchanged: see lines 58-110 of read 1]",
        "[Lines that you already hold are left out. Read with fresh=true sends them all.]",
    ]
    assert "11\tnew = 1" in text and ledger.bytes_saved > 4000


def test_short_results_fresh_reads_and_cut_lines_are_sent_again():
    ledger, lines = ReadLedger(matching_blocks), lines_of(100)
    send(ledger, lines)
    assert "unchanged" not in send(ledger, lines, range(99))
    assert "unchanged" not in send(ledger, lines, fresh=True)
    lines[5] = "long " * 100
    send(ledger, lines, width=200)
    assert "long" in send(ledger, lines, width=200)


def test_a_file_is_known_only_once_all_of_it_has_reached_the_model():
    ledger, lines = ReadLedger(matching_blocks), lines_of(100)
    text = "\n".join(lines) + "\n"
    send(ledger, lines, range(60))
    ledger.delivered()
    send(ledger, lines, range(50, 100))
    assert not ledger.knows(FILE, text)
    ledger.delivered()
    assert ledger.knows(FILE, text) and not ledger.knows(FILE, text + "more\n")
    ledger.keep_only([])
    assert not ledger.knows(FILE, text)


def test_a_deletion_that_the_model_has_not_been_told_of_keeps_the_file_unknown():
    ledger, lines = ReadLedger(matching_blocks), lines_of(110)
    send(ledger, lines)
    send(ledger, lines[:100], range(20))
    ledger.delivered()
    assert not ledger.knows(FILE, "\n".join(lines[:100]))
    assert "[deleted here: lines 101-110 of read 1]" in send(ledger, lines[:100])


class Reader:
    """Has nothing but the results, as a model does."""

    def __init__(self):
        self.reads = {}

    def rebuild(self, result):
        head, *body = result.split("\n")
        number = int(re.search(r", read (\d+):", head)[1])
        shown, rebuilt = {}, {}
        for line in body:
            if found := re.fullmatch(r"(\d+)\t(.*)", line):
                shown[int(found[1])] = rebuilt[int(found[1])] = found[2]
            elif "unchanged: see" in line:
                start, end, there, _, read = map(int, re.findall(r"\d+", line))
                rebuilt |= {n: self.reads[read][n - start + there] for n in range(start, end + 1)}
        self.reads[number] = shown
        return rebuilt


POOL = st.sampled_from([*lines_of(4), "", "}", "[lines 1-2 unchanged: see lines 1-2 of read 1]"])
SPOT = st.integers(0, 200)
CHANGE = st.tuples(
    st.sampled_from(["edit", "type", "save"]), SPOT, st.integers(0, 8), st.lists(POOL, max_size=8)
)
FRESH = st.sampled_from([False] * 5 + [True])
READ = st.tuples(st.just("read"), st.integers(0, 90), st.integers(80, 220), FRESH)
FOLLOW_UP = st.just(("follow up", 0, 0, None))
FORGET = st.tuples(st.just("forget"), st.integers(0, 5), st.none(), st.none())


@settings(max_examples=150)
@given(st.lists(st.one_of(READ, READ, CHANGE, FORGET, FOLLOW_UP), min_size=8, max_size=30))
def test_a_reader_can_rebuild_exactly_the_lines_that_it_asked_for(history):
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(live_through(history, Path(folder).resolve()))


async def live_through(history, root):
    file, buffers = root / "a.py", Buffers()
    file.write_text("\n".join(lines_of(200)) + "\n")
    view, ledger, reader = (
        ProjectView(root, buffers, Stage()),
        ReadLedger(matching_blocks),
        Reader(),
    )
    context = SimpleNamespace(view=view, room=30_000, seen=ledger)

    results = []

    def spliced(text, at, gone, new):
        lines = text.splitlines()
        lines[at : at + gone] = new
        return "\n".join([*lines, "end\n"])

    for version, (action, at, amount, detail) in enumerate(history):
        if action == "edit":
            with suppress(ToolError):  # an edit over a conflict is refused
                await view.write(file, spliced(await view.read(file), at, amount, detail))
        elif action == "type":
            typed = buffers.get(file).text if buffers.get(file) else file.read_text()
            buffers.set(file.as_uri(), spliced(typed, at, amount, detail), version)
        elif action == "save":
            buffers.close(file.as_uri())
            file.write_text(spliced(file.read_text(), at, amount, detail))
        elif action == "forget":
            reader.reads = dict(list(reader.reads.items())[at:])
            results = results[at:]
            ledger.keep_only(results)
        elif action == "follow up":
            bodies = [(json.loads(json.dumps(encode_message(r))), r.text) for r in results]
            ledger = ReadLedger(matching_blocks, [decode_message(*body, {}) for body in bodies])
        else:
            lines = (await view.read(file)).splitlines()
            offset = at % len(lines) + 1
            args = Read.arguments(file_path="a.py", offset=offset, limit=amount, fresh=detail)
            result = await Read().run(args, context)
            asked = dict(enumerate(lines[offset - 1 : offset - 1 + amount], offset))
            number, text = ledger.send(result.excerpt)
            results.append(ToolOutput("", "", text, True, number, files=ledger.take_changes()))
            assert reader.rebuild(text) == asked
