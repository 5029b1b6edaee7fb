"""The text of a PDF, page by page."""

from collections.abc import Callable
from io import BytesIO

from .contract import Result, ToolError


def is_pdf(data: bytes) -> bool:
    return b"%PDF-" in data[:1024]


def pdf_text(data: bytes, name: str, pages: Callable[[int], range], room: int) -> Result:
    """As many pages as fit in `room` bytes, of those that `pages` picks. This blocks."""
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    shown: list[str] = []
    more, has_text = "", False
    try:
        every = PdfReader(BytesIO(data)).pages
        count = len(every)
        for index in pages(count):
            text = every[index].extract_text().strip()
            room -= len(text.encode(errors="replace")) + len(f"[page {index + 1}]\n\n")
            if shown and room < 0:
                more = f"There is more: read on with offset={index + 1}."
                break
            shown.append(f"[page {index + 1}]\n{text}")
            has_text |= bool(text)
    except FileNotDecryptedError:
        raise ToolError(f"{name} is a PDF that needs a password.") from None
    except Exception as error:  # a damaged file can make pypdf raise anything
        raise ToolError(f"{name} is a PDF that cannot be read: {error}") from None
    if not shown:
        raise ToolError(f"{name} ends at page {count}.")
    heading = f"[{name}: the text of a PDF. Pages: {count}, which offset and limit count]"
    scanned = "" if has_text else "These pages have no text. They may be scans."
    return Result("\n".join([heading, *shown])).noting(scanned, more)
