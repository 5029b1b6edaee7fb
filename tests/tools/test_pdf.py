import io

import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from kit.model import Call
from kit.world import read


def pdf(*texts, password=None):
    def names(**values):
        return DictionaryObject({NameObject(f"/{name}"): part for name, part in values.items()})

    writer = PdfWriter()
    font = names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in texts:
        page, content = writer.add_blank_page(595, 842), ContentStream(None, writer)
        content.set_data(f"BT /F1 9 Tf ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = names(Font=names(F1=font))
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


async def test_a_long_pdf_is_read_a_few_pages_at_a_time(world, agent):
    (world.root / "a.pdf").write_bytes(pdf(*(f"Clause {n} " * 1_200 for n in range(1, 6))))
    await agent.run([read("a.pdf"), Call("Read", file_path="a.pdf", offset=3, limit=1)], "Done.")
    start, third = world.model.requests[1].results
    assert "Pages: 5" in start and "Clause 2" in start and "offset=3" in start
    assert "Clause 3" not in start and "endobj" not in start
    assert "[page 3]\nClause 3" in third and "Clause 4" not in third


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (pdf(""), "may be scans"),
        (pdf("Secret", password="otter"), "needs a password"),
        (pdf("Half")[:200], "cannot be read"),
        (b"version https://git-lfs.example/spec/v1\n", "1\tversion"),
    ],
    ids=["scan", "locked", "damaged", "text"],
)
async def test_what_has_no_text_says_why(world, agent, data, words):
    (world.root / "a.pdf").write_bytes(data)
    await agent.run(read("a.pdf"), "Done.")
    assert words in world.model.requests[1].results[0]
