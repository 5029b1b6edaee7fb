"""Stands in for a run, for a shell that is tested alone. Its edits are always taken back."""

from contextlib import nullcontext

from tandem.workspace.disk.write_record import project_lock


class Bystander:
    chat = None

    def __init__(self, folder):
        self.folder = folder

    def lock(self):
        return project_lock(self.folder)

    def warn(self, text):
        print(text)

    async def permit(self, edits, unsaved):
        pass

    async def index_changes(self, notes):
        return {}

    def watching(self, but):
        return nullcontext()
