"""The steps of a day's work, and what must hold after each."""

import asyncio
import random
import threading
from collections import Counter

from kit.editor import until
from kit.model import MockModel
from kit.world import World
from tandem.workspace.buffers import path_of

from .desk import Desk
from .model import COMMIT, RandomModel, Task, lines_in

BY_THE_USER = {"type": 7, "save": 3, "save_elsewhere": 3, "close": 1, "git": 3, "crash": 1}
RUNS = {"prompt": 12, "attempts": 1, "kill_run": 2}
DECISIONS = {"apply": 7, "undo": 3, "resolve": 3, "race": 2, "kill_apply": 1}
"""Only these may change the user's files, and a run that was allowed out of the sandbox."""
OTHERS = {"discard": 3, "restore": 2, "rewind": 2}
WEIGHTS = BY_THE_USER | RUNS | DECISIONS | OTHERS

_LIKELY_NEXT = {
    **dict.fromkeys(RUNS, ("apply", "apply", "apply", "race", "kill_apply", "discard", "type")),
    **dict.fromkeys(["apply", "race"], ("undo", "resolve", "rewind", "save", "prompt", "git")),
    **dict.fromkeys(["undo", "discard"], ("restore", "prompt")),
    **dict.fromkeys(["restore", "resolve", "rewind"], ("apply", "prompt")),
}
"""Or most decisions would find nothing to decide on."""
_FRONTS = ["editor", "editor", "editor", "second", "terminal"]
_CHOICES = ["mine", "mine", "theirs", "markers"]
_MOST_RESTORES = 15


def steps_of(seed, count):
    chance = random.Random(seed)
    names = ["prompt"]
    while len(names) < count:
        if names[-1] in _LIKELY_NEXT and chance.random() < 0.7:
            names.append(chance.choice(_LIKELY_NEXT[names[-1]]))
        else:
            names += chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
    return [(name, chance.randrange(1000)) for name in names]


async def play(folder, backend, steps, log):
    """Raises `AssertionError` at the first step after which something does not hold."""
    with MockModel() as server:
        world = World(folder, server)
        world.configure(sandbox_backend=backend)
        day = Day(world, log)
        await day.desk.start()
        try:
            for name, seed in steps:
                log(f"== {name}:{seed}")
                async with asyncio.timeout(60):
                    await day.step(name, random.Random(seed))
        finally:
            await day.desk.stop()


class Day:
    def __init__(self, world, log):
        self.world, self.log = world, log
        self.desk, self.model = Desk(world, log), RandomModel(log)
        world.model.otherwise = self.model
        for name in ("a.txt", "src/b.txt"):  # few, so that changes often meet
            world.save(name, "".join(f"{self.model.line('old')}\n" for _ in range(6)))
        self.desk.git(f"git init -q && {COMMIT} && git branch other")
        self.chats, self.conflicts = [], set()
        self.proposed = {}
        """For each chat, the model's lines that it would add to the user's files."""
        self.ever_in = {}
        """For each file, the model's lines that were proposed for it. A conflict hides some."""

    async def step(self, name, chance):
        desk, model = self.desk, self.model
        if not self.chats and name in DECISIONS | OTHERS:
            return
        disk, buffers = desk.disk(), desk.buffers()
        owed, had, proposed = self.users_lines("user"), self.users_lines("model"), self.proposed
        self.typed, self.may_write, self.decided_on = set(), name in DECISIONS, set()
        self.has_typed, conflicts = False, self.conflicts
        model.seen.clear()
        await getattr(self, name)(chance)
        await self.look()
        assert not self.world.model.faults
        for path, text in [*desk.disk().items(), *desk.buffers().items()]:
            twice = [line for line, n in Counter(text.replace(";", "").split()).items() if n > 1]
            assert not twice, f"twice: {path.name} has {twice}"
        if name in BY_THE_USER:
            return
        lost = (owed | self.typed) - self.users_lines("user") - self.excused()
        assert not lost, f"lost: the user's {sorted(lost)}"
        if not self.may_write:
            assert desk.disk() == disk, "touched: the disk"
            assert self.has_typed or desk.buffers() == buffers, "touched: a buffer"
        await self.check_models_lines(name, chance, proposed, conflicts, had)

    async def check_models_lines(self, name, chance, proposed, conflicts, had):
        """The last three are as they were before the step."""
        vanished = self.missing(self.model.seen, *self.chats)
        assert not vanished, f"vanished: {sorted(vanished)}, during the run"
        for chat, lines in proposed.items():
            if name in RUNS and chat in conflicts:  # an edit in a hunk's place redoes that hunk
                await self.check_restorable(chat, lines, "editor")
            elif chat not in self.decided_on:
                vanished = self.missing(lines, chat)
                assert not vanished, f"vanished: {sorted(vanished)} from chat {chat}"
        # The others stay as they are, so that later steps meet decisions that still stand.
        if len(self.decided_on) == 1 and chance.random() < 0.5:
            [chat] = self.decided_on
            lines = proposed[chat] | (had if name == "undo" else set())
            await self.check_restorable(chat, lines, self.front)

    async def check_restorable(self, chat, lines, front):
        """What left the stage comes back, or the user is told what is in the way."""
        gone = self.missing(lines, chat)
        for _ in range(_MOST_RESTORES if gone else 0):
            ok, text = await self.desk.command(front, "restore", chat)
            await self.look()
            gone = self.missing(gone, chat)
            if not gone or (not ok and "lost nothing" not in text):
                return
            if not ok:
                break
        assert not gone, f"vanished: {sorted(gone)} cannot be restored"

    # What there is

    def users_lines(self, author):
        """A buffer without typing only shows a file, perhaps as it was on another branch."""
        texts = [*self.desk.disk().values(), *self.desk.buffers(modified_only=True).values()]
        return lines_in("\n".join(texts), author)

    def excused(self):
        deleted = self.model.deleted
        return deleted.union(*(self.ever_in.get(name, ()) for name in deleted))

    def missing(self, lines, *chats):
        kept = self.users_lines("model").union(*(self.proposed[chat] for chat in chats))
        return lines - kept - lines_in("\n".join(self.desk.buffers().values())) - self.excused()

    async def staged(self, chat, front="editor"):
        return (await self.desk.request(front, "tandem/changes", chat=chat)).files

    async def look(self):
        listed = await self.desk.request("second", "tandem/chats", uri=self.world.root.as_uri())
        self.chats += [each["chat"] for each in listed[::-1] if each["chat"] not in self.chats]
        self.latest = listed[0]["chat"] if listed else None
        self.proposed, self.conflicts = {chat: set() for chat in self.chats}, set()
        for chat in self.chats:
            for front in ("editor", "second"):
                files = await self.staged(chat, front)
                if any(file.conflict for file in files):
                    self.conflicts.add(chat)
                for file in files:
                    self.ever_in.setdefault(file.path, set()).update(lines_in(file.new, "model"))
                    self.proposed[chat] |= lines_in(file.new, "model") - lines_in(
                        "\n".join(each.old or "" for each in files)
                    )

    def some_chat(self, chance):
        return chance.choice([self.latest, self.latest, self.latest, chance.choice(self.chats)])

    # The user

    def with_new_line(self, chance, text):
        """It is added, or takes the place of an old line, which makes conflicts likely."""
        lines, line = text.splitlines(keepends=True), self.model.line("user")
        at = chance.randint(0, len(lines))
        replaces = bool(lines_in("".join(lines[at : at + 1]), "old")) and chance.random() < 0.5
        lines[at : at + replaces] = [f"{line}\n"]
        self.typed.add(line)
        return "".join(lines)

    async def type(self, chance):
        self.has_typed = True
        editor, paths = self.desk.editor, sorted(self.desk.disk() | self.desk.buffers())
        if not paths:
            return
        path = chance.choice(paths)
        if buffer := editor.buffers.get(path.as_uri()):
            editor.reload(buffer)
        elif path.exists():
            editor.load(path)
        if buffer := editor.buffers.get(path.as_uri()):
            editor.type(buffer, buffer.text, self.with_new_line(chance, buffer.text))
            self.log(f"type in {path.name}: {buffer.text.split()}")

    async def save(self, chance, *, close=False):
        if buffers := list(self.desk.editor.buffers.values()):
            self.desk.editor.save(buffer := chance.choice(buffers))
            self.log(f"save {path_of(buffer.uri).name}")
            if close:
                self.desk.editor.close(buffer)

    async def close(self, chance):
        await self.save(chance, close=True)

    async def save_elsewhere(self, chance):
        if closed := sorted(self.desk.disk().keys() - self.desk.buffers().keys()):
            path = chance.choice(closed)
            path.write_text(text := self.with_new_line(chance, path.read_text()))
            self.log(f"another program saves {path.name}: {text.split()}")

    async def git(self, chance):
        editor = self.desk.editor
        for buffer in editor.buffers.values():
            editor.save(buffer)
        switches = [f"{COMMIT}; git checkout {branch}" for branch in ("main", "other")]
        stashes = ["git stash -u", "git stash pop || git reset --hard"]
        self.desk.git(chance.choice([COMMIT, "git add -A", *switches, *stashes]))
        for buffer in list(editor.buffers.values()):
            if chance.random() < 0.7:  # one that is out of sight is not reloaded
                editor.reload(buffer)

    async def crash(self, chance):
        await self.jobs_end()
        await self.desk.kill_server(keep_buffers=False)

    # Runs

    def task(self, chance):
        task = Task(chance.random(), chance.choices(RandomModel.MOVES, k=chance.randint(1, 4)))
        self.may_write = "git_outside" in task.moves
        return task

    async def prompt(self, chance, attempts=1):
        task, front = self.task(chance), chance.choice(_FRONTS)
        chat = self.some_chat(chance) if self.chats and chance.random() < 0.6 else None
        if attempts == 1 and chance.random() < 0.5:
            typing = random.Random(chance.random())
            interruption = self.desk.editor.meanwhile(lambda: self.type(typing), None)
            task.before_step[chance.randint(1, 2 * len(task.moves))] = lambda: interruption(None)
        prompt = self.model.prompt(task)
        await self.desk.command(front, "run", chat, prompt=prompt, attempts=attempts, wait=True)
        if chance.random() < 0.6:  # else a job ends during a later step
            await self.jobs_end()

    async def attempts(self, chance):
        await self.prompt(chance, attempts=2)

    async def jobs_end(self):
        async def have_ended(front, chat):
            jobs = await self.desk.request(front, "tandem/jobs", chat=chat)
            return not any(job["running"] for job in jobs)

        await self.look()
        for chat in self.chats:
            for front in ("editor", "second"):
                await until(lambda: have_ended(front, chat))  # noqa: B023

    async def kill_run(self, chance):
        task, reached = self.task(chance), threading.Event()
        task.before_step[chance.randint(1, 2 * len(task.moves))] = reached.set
        chat = self.some_chat(chance) if self.chats and chance.random() < 0.6 else None
        await self.desk.command("editor", "run", chat, prompt=self.model.prompt(task))
        await until(reached.is_set)
        await asyncio.sleep(chance.random() * 0.1)
        await self.desk.kill_server()
        await self.look()
        if self.may_write or chance.random() < 0.5:
            await self.desk.command("editor", "resume", chat or self.latest, wait=True)
            await self.jobs_end()

    async def rewind(self, chance):
        point = {"run": chance.randint(1, 2), "step": chance.choice([None, 2, 4])}
        await self.desk.command("editor", "rewind", self.some_chat(chance), **point)

    # Decisions

    async def decide(self, chance, name, chat=None, front=None, **fields):
        chat, self.front = chat or self.some_chat(chance), front or chance.choice(_FRONTS)
        if name != "restore":
            self.decided_on.add(chat)
        ok, _ = await self.desk.command(self.front, name, chat, **fields)
        return ok

    async def decide_on_some(self, chance, name):
        """On all edits, a file or a hunk."""
        chat, front, fields = self.some_chat(chance), chance.choice(_FRONTS), {}
        files = await self.staged(chat, "editor" if front == "editor" else "second")
        if files and chance.random() < 0.5:
            file = chance.choice(files)
            fields["paths"] = [file.path]
            if file.hunks and front != "terminal" and chance.random() < 0.5:
                fields["hunk"] = chance.choice(file.hunks).id
        await self.decide(chance, name, chat, front, **fields)

    async def apply(self, chance):
        await self.decide_on_some(chance, "apply")
        self.decided_on.clear()  # so whatever left the stage must be in the user's files

    async def discard(self, chance):
        await self.decide_on_some(chance, "discard")

    async def undo(self, chance):
        await self.decide(chance, "undo")

    async def restore(self, chance):
        await self.decide(chance, "restore")

    async def resolve(self, chance):
        for chat in reversed(self.chats):
            if paths := [file.path for file in await self.staged(chat) if file.conflict]:
                fields = {"path": chance.choice(paths), "choice": chance.choice(_CHOICES)}
                ok = await self.decide(chance, "resolve", chat, "editor", **fields)
                if ok and fields["choice"] != "mine":  # it has replaced the user's lines
                    await self.decide(chance, "undo", chat, "editor")
                return

    async def race(self, chance):
        """Both editors decide at once, while the user types."""

        async def soon(seconds, action):
            await asyncio.sleep(seconds)
            await action

        names = chance.choices(["apply", "apply", "undo", "restore"], k=2)
        actions = [
            self.decide(chance, names[0], self.some_chat(chance), "editor"),
            self.decide(chance, names[1], self.some_chat(chance), "second"),
            self.type(random.Random(chance.random())),
        ]
        await asyncio.gather(*(soon(chance.random() * 0.02, action) for action in actions))

    async def kill_apply(self, chance):
        name, chat = chance.choice(["apply", "apply", "undo"]), self.some_chat(chance)
        await self.desk.command("editor", name, chat, wait=False)
        await asyncio.sleep(chance.random() * 0.03)
        await self.desk.kill_server()
        await self.decide(chance, name, chat, "editor")
