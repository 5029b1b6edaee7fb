"""A move as the editor's own rename, which keeps unsaved typing and is undone in one step."""

from collections.abc import Mapping
from pathlib import Path

from ..disk.names import folded
from ..editor.buffer_bytes import changes_form, synced_after
from ..editor.port import EditFile, Editor, RenameFile
from ..editor.uris import uri_like, uri_of
from ..file_layers import FileLayers
from ..merge.moves import plain_moves
from ..text.positions import TextEdit, minimal_edits
from .plan import ClosedFiles, Route, is_text, survives_an_editor


def rename_routes(
    files: Mapping[Path, FileLayers], editor: Editor | None, closed_files: ClosedFiles
) -> dict[Path, Route]:
    """Routes for both halves of each move that the editor can make. They go in one request."""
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
