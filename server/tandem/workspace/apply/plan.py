"""How one file's change reaches the user: through the editor, or by the disk."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, Protocol

from tandem.frozen import Frozen

from ..buffer_bytes import changes_form, is_saved, synced_after
from ..buffers import uri_like, uri_of
from ..disk.files import FileState, mode_for_new_files
from ..disk.names import diverted, folded, name_on_disk
from ..disk.replace import READ_ONLY, is_read_only
from ..file_layers import FileLayers, kind_on_disk
from ..merge.moves import plain_moves
from ..stage import Change
from ..text.encoding import Codec, is_utf8
from ..text.file_text import FileText
from ..text.lines import Lines
from ..text.positions import Encoding, TextEdit, minimal_edits

ClosedFiles = Literal["disk", "editor"]

_LONGEST_NAME = 255


class Refusal(Exception):
    """The change cannot be made. The message says why, and is about one file."""


class EditFile(Frozen):
    uri: str
    version: int | None
    """None for a file that is not open."""
    edits: list[TextEdit]


class CreateFile(Frozen):
    uri: str


class DeleteFile(Frozen):
    uri: str
    version: int | None
    """Of the open file, so that it is not deleted under a keystroke."""


class RenameFile(Frozen):
    uri: str
    new_uri: str
    version: int | None
    """Of the open file, for the edits that follow under its new name."""


Operation = EditFile | CreateFile | DeleteFile | RenameFile


class Route(Frozen):
    layers: FileLayers
    operations: tuple[Operation, ...] = ()
    """What to ask of the editor. If nothing, the change goes to the disk."""
    renamed_to: Path | None = None
    """It is either half of a rename, so the bytes on disk move and are not replaced."""

    @property
    def path(self) -> Path:
        return self.layers.path

    @property
    def change(self) -> Change:
        """What goes on record. Its base is the very bytes that are replaced."""
        now = self.layers
        if self.renamed_to:
            return Change(now.path, now.user, now.state)
        on_disk = now.user == now.state or (now.disk and now.disk.data and not self.edits_buffer)
        return Change(now.path, now.disk if on_disk else now.user, now.state)

    @property
    def edits_buffer(self) -> bool:
        return bool(self.layers.buffer and self.operations and self.layers.state)

    @property
    def chmod(self) -> int | None:
        """A new mode, which no editor can set."""
        disk, new = self.layers.disk, self.layers.state
        return new.mode if disk and new and disk.mode != new.mode else None


class Editor(Protocol):
    """What applying needs from an editor."""

    @property
    def encoding(self) -> Encoding: ...

    @property
    def operations(self) -> frozenset[str]:
        """The resource operations that it advertises: create, delete, rename."""
        ...

    @property
    def atomic(self) -> bool:
        """Whether it applies several documents in one request properly."""
        ...

    @property
    def reliable(self) -> bool:
        """Whether it has made every edit for which it reports success."""
        ...

    async def apply(self, operations: Sequence[Operation]) -> bool:
        """Whether the editor reports success. False on any error."""
        ...


def route(now: FileLayers, editor: Editor | None, closed_files: ClosedFiles) -> Route | None:
    """None if the user has the change already. Raises `Refusal`."""
    if now.state == now.user:
        # An open buffer is all that is left of a file that was deleted, and is now wanted back.
        restores = now.disk is None and now.state and now.entry and now.entry.base is None
        return Route(now) if restores else None
    if now.buffer is None:
        # A lagging buffer holds other text than the disk, so edits made for the disk would miss.
        wanted = closed_files == "editor" and not now.opened
        if editor and now.entry and now.entry.moved_from and "delete" not in editor.operations:
            wanted = False  # the old path goes from the disk, so the new one must be on it
        return Route(now, _for_closed(now, editor) if editor and wanted else ())
    uri, synced = now.buffer.uri, now.buffer.text
    if now.state is None:
        # Both texts would be lost, and an undo can bring back only one.
        if now.disk and now.disk.data and not is_saved(synced, now.disk, now.path):
            raise Refusal("its buffer differs from the file on disk; save or reload it first")
        deletes = editor and "delete" in editor.operations and now.disk
        return Route(now, (DeleteFile(uri, now.buffer.version),) if deletes else ())
    if (
        editor
        and is_text(now.state, now.path)
        and (now.user is None or is_text(now.user, now.path))
        and not changes_form(now.user, now.state, now.path)
    ):
        edits = minimal_edits(
            synced, synced_after(synced, now.user, now.state, now.path), editor.encoding
        )
        only_mode = now.user and now.disk and now.user.data == now.state.data
        if edits or only_mode:
            return Route(now, (EditFile(uri, now.buffer.version, edits),))
    if not is_saved(synced, now.disk, now.path):
        raise Refusal("it has unsaved changes, and the editor cannot make this edit; save it first")
    return Route(now)


def check(route: Route, deleted: Collection[Path], *, is_respelled: bool) -> None:
    """Raise `Refusal` for whatever would stop the write, once the `deleted` paths are gone."""
    path = route.path
    if is_read_only(path, route.layers.disk, route.layers.state):
        raise Refusal(READ_ONLY)
    if route.edits_buffer:
        return
    if any(parent in deleted for parent in path.parents):
        return
    if diverted(path):
        raise Refusal("a folder on its path has become a link")
    found = kind_on_disk(path) if route.layers.state else None
    if found == "file" and not (route.layers.disk or is_respelled):
        raise Refusal(f"this disk takes it for {name_on_disk(str(path))}, which exists")
    if found == "folder":
        inside = (each for each in path.rglob("*") if kind_on_disk(each) == "file")
        if not all(each in deleted for each in inside):
            raise Refusal("a folder is in its place")
    parent = next(parent for parent in path.parents if os.path.lexists(parent))
    if not parent.is_dir():
        raise Refusal(f"{parent.name} is a file, not a folder")
    if not os.access(parent, os.W_OK | os.X_OK):
        raise Refusal("its folder is read-only")
    new_names = path.relative_to(parent).parts
    if any(len(os.fsencode(name)) > _LONGEST_NAME for name in new_names):
        raise Refusal("its name is too long")


def _for_closed(now: FileLayers, editor: Editor) -> tuple[Operation, ...]:
    uri, old, new = uri_of(now.path), now.disk, now.state
    if new is None:
        deletes = "delete" in editor.operations and old and not old.link
        return (DeleteFile(uri, None),) if deletes else ()
    start = old or FileState(b"", mode_for_new_files())
    creatable = old or "create" in editor.operations
    if not (
        creatable and survives_an_editor(start, now.path) and survives_an_editor(new, now.path)
    ):
        return ()
    if replace(start, data=new.data) != new or changes_form(old, new, now.path):
        return ()
    edits = minimal_edits(start.data.decode(), new.data.decode(), editor.encoding)
    return (*([] if old else [CreateFile(uri)]), *([EditFile(uri, None, edits)] if edits else []))


def is_text(state: FileState, path: Path) -> bool:
    return not state.link and not FileText.decode(state.data, path).binary


def survives_an_editor(state: FileState, path: Path) -> bool:
    """Whether any editor would load and save these bytes as they are."""
    text = FileText.decode(state.data, path)
    uniform = set(Lines.of(text.raw).ends) - {""} in (set[str](), {"\n"}, {"\r\n"})
    return is_text(state, path) and text.codec == Codec() and is_utf8(state.data) and uniform


def rename_routes(
    files: Mapping[Path, FileLayers], editor: Editor | None, closed_files: ClosedFiles
) -> dict[Path, Route]:
    """A move as the editor's own rename, which keeps unsaved typing and is undone in one step.

    Routes for both halves of each move that the editor can make. They go in one request.
    """
    if not (editor and "rename" in editor.operations):
        return {}
    entries = [now.entry for now in files.values() if now.entry and not now.conflict]
    written = {path for path, now in files.items() if now.state}
    folders = {parent for path in written for parent in path.parents}
    routes: dict[Path, Route] = {}
    for destination, deletion in plain_moves(entries).items():
        old, new = files[deletion.path], files[destination]
        in_the_way = old.path in folders or not written.isdisjoint(old.path.parents)
        wanted = old.buffer or (closed_files == "editor" and editor.atomic and not old.opened)
        is_taken = new.disk or new.opened not in (None, old.opened)
        # The editor would leave the file in the folder, under the name that this has now.
        old_folder, new_folder = str(old.path.parent), str(destination.parent)
        respells_folder = old_folder != new_folder and folded(old_folder) == folded(new_folder)
        if not wanted or in_the_way or old.path in routes or is_taken or respells_folder:
            continue
        if (edits := _edits_after_rename(old, new, editor)) is None:
            continue
        buffer = old.buffer
        old_uri, version = (buffer.uri, buffer.version) if buffer else (uri_of(old.path), None)
        uri = uri_like(old_uri, destination)
        routes[old.path] = Route(old, (EditFile(old_uri, version, []),), renamed_to=destination)
        operations = RenameFile(old_uri, uri, version), EditFile(uri, None, edits)
        routes[destination] = Route(new, operations, renamed_to=destination)
    return routes


def _edits_after_rename(old: FileLayers, new: FileLayers, editor: Editor) -> list[TextEdit] | None:
    """None if a rename and edits cannot make the new file from the old one."""
    before, after = old.user, new.state
    if not (old.disk and before and after) or old.disk.link or old.disk.mode != after.mode:
        return None
    if before == after:
        return []
    if changes_form(before, after, new.path):
        return None
    if old.buffer and is_text(before, old.path) and is_text(after, new.path):
        synced = old.buffer.text
        return minimal_edits(synced, synced_after(synced, before, after, old.path), editor.encoding)
    if (
        not old.buffer
        and survives_an_editor(before, old.path)
        and survives_an_editor(after, new.path)
    ):
        return minimal_edits(before.data.decode(), after.data.decode(), editor.encoding)
    return None
