"""Between a file's bytes and the text that an editor syncs for it.

An editor drops the BOM, may change line ends or add a final newline, and shows invalid bytes in
its own way. None of that is the user's typing, so it is taken out on the way in, and kept as the
editor has it on the way out.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

from .disk.files import FileState, mode_for_new_files
from .merge.diff import differences, matching_blocks
from .text.encoding import is_utf8
from .text.file_text import FileText
from .text.lines import Lines, whole_lines, with_lf

_BOM = "\ufeff"
_FALLBACKS = ("utf-8", "latin-1")
"""How editors read what is not valid UTF-8, unless they are told its encoding."""
_LEGACY = "cp932 euc-jp gb18030 big5 cp949 cp1250 cp1251 koi8-r cp1253 cp1254 iso8859-2 iso8859-15"


def state_of(synced: str, disk: FileState | None, path: PurePath | None = None) -> FileState | None:
    """What the file would hold if the buffer were saved faithfully."""
    if disk is None:
        # Opening a path that does not exist yet creates nothing.
        is_empty = with_lf(synced) in ("", "\n")
        return None if is_empty else FileState(_as_utf8(synced), mode_for_new_files())
    saved = FileText.decode(disk.data, path)
    if disk.link or saved.binary:
        return disk
    plain = _without_added_newline(FileText(synced.removeprefix(_BOM)).plain, saved.plain)
    if plain != saved.plain and not saved.codec.wide and not is_utf8(disk.data):
        plain = _in_file_encoding(plain, saved, disk.data)
    if plain == saved.plain:
        return disk
    typed = saved.rewritten(plain)
    try:
        return replace(disk, data=typed.encode())
    except UnicodeEncodeError:
        return replace(disk, data=_as_utf8(typed.raw))


def is_saved(synced: str, disk: FileState | None, path: PurePath | None = None) -> bool:
    """Whether the buffer shows just what is on the disk, in whichever encoding."""
    if state_of(synced, disk, path) == disk:
        return True
    if disk is None or is_utf8(disk.data):
        return False
    shown = with_lf(synced).removesuffix("\n")
    readings = (with_lf(disk.data.decode(name, "replace")) for name in _LEGACY.split())
    return any(reading.removesuffix("\n") == shown for reading in readings)


def synced_after(
    synced: str, before: FileState | None, after: FileState, path: PurePath | None = None
) -> str:
    """The text that the buffer should hold once the file goes from `before` to `after`."""
    bom = _BOM if synced.startswith(_BOM) else ""
    shown = FileText(synced.removeprefix(bom))
    versions = before.data if before else b"", after.data
    old, new = (FileText.decode(data, path, versions).plain for data in versions)
    if shown.plain.endswith("\n") and not old.endswith("\n"):
        old, new = old + "\n", new.removesuffix("\n") + "\n"
    if old != shown.plain:
        # The editor reads some bytes differently, so its own lines are the ones to keep.
        lines, new_lines = whole_lines(shown.plain), whole_lines(new)
        for start, end, new_start, new_end in reversed(differences(whole_lines(old), new_lines)):
            lines[start:end] = new_lines[new_start:new_end]
        new = "".join(lines)
    return bom + shown.rewritten(new).raw


def changes_form(before: FileState | None, after: FileState, path: PurePath) -> bool:
    """Whether the line ends, the BOM or the encoding change, which edits to a buffer cannot do."""
    versions = before.data if before else b"", after.data
    old, new = (FileText.decode(data, path, versions) for data in versions)
    with suppress(UnicodeEncodeError):  # the editor would then save it as UTF-8
        if old.codec.encode(new.raw) != after.data:
            return True
    if "\r" not in old.raw and "\r" not in new.raw:
        return False
    old_lines, new_lines = Lines.of(old.raw), Lines.of(new.raw)
    if set(new_lines.ends) - {""} - (set(old_lines.ends) - {""} or {"\n"}):
        return True
    return _shared_lines(old.raw, new.raw) < _shared_lines(old.plain, new.plain)


def _shared_lines(old: str, new: str) -> int:
    return sum(size for _, _, size in matching_blocks(whole_lines(old), whole_lines(new)))


def _without_added_newline(plain: str, saved: str) -> str:
    added = not saved.endswith("\n") and not plain.endswith("\n\n") if saved else plain == "\n"
    return plain.removesuffix("\n") if added else plain


def _in_file_encoding(plain: str, saved: FileText, data: bytes) -> str:
    ours = saved.plain.split("\n")
    spelling: dict[str, str] = {}
    for name in _FALLBACKS:
        theirs = with_lf(data.decode(name, "replace")).split("\n")
        spelling.update(zip(theirs, ours, strict=True))
        if "\n".join(theirs) == plain:
            return saved.plain
    return "\n".join(spelling.get(line, line) for line in plain.split("\n"))


def _as_utf8(text: str) -> bytes:
    with suppress(UnicodeEncodeError):
        return text.encode(errors="surrogateescape")
    return text.encode(errors="replace")
