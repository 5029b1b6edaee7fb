"""A model that looks at the project, changes something at random, and looks again."""

import random
import re
from dataclasses import dataclass, field
from itertools import count

from kit.model import Call
from kit.model_checks import plain_text
from kit.world import bash, edit, write

COMMIT = "git add -A && git commit -qm work"
_FILES = "$(find . -name '*.txt')"


def lines_in(text, author="old|user|model"):
    """Each line of the project is a word that is used once, and that names its author."""
    return set(re.findall(rf"\b(?:{author})_\d+\b", text or ""))


@dataclass
class Task:
    seed: float
    moves: list
    """Names of `RandomModel`'s methods, each of which gives the calls of one step."""
    before_step: dict = field(default_factory=dict)
    """What happens while the model thinks about the step with that number."""


class RandomModel:
    EDITS = ("insert", "replace", "create", "move", "delete")
    COMMANDS = ("sed", "append", "mv", "rm", "job", "git_inside")
    MOVES = (*EDITS, "insert", "insert", *COMMANDS, "delegate", "git_outside")

    def __init__(self, log):
        self.seen = set()
        """Its own lines that a search has shown it."""
        self.deleted = set()
        """The names of the files that it has asked to delete, and the lines that it saw in them."""
        self._log, self._tasks, self._numbers = log, [], count(1)

    def line(self, author):
        return f"{author}_{next(self._numbers)}"

    def prompt(self, task):
        self._tasks.append(task)
        return f"Do task {len(self._tasks) - 1}."

    def __call__(self, request):
        """All that it needs is in the request, so it serves attempts and resumed runs too."""
        task, step = None, 0
        for message in request.messages:
            said = plain_text(message.get("content")) if message["role"] == "user" else ""
            if numbers := re.findall(r"Do task (\d+)\.", said):
                task, step = self._tasks[int(numbers[-1])], 0
            step += message["role"] == "assistant"
        task.before_step.pop(step, lambda: None)()
        files = {}
        for name, line in re.findall(r"(?m)^(\S+\.txt):\d+: ?(\w+.*)$", "\n".join(request.results)):
            files.setdefault(name, []).append(line)
            self.seen |= lines_in(line, "model")
        if step > 2 * len(task.moves):
            return "Done."
        if step % 2 == 0:  # the limit differs so that the search does not count as a repetition
            return Call("Grep", pattern=r"_\d", output_mode="content", head_limit=1000 + step)
        chance = random.Random(f"{task.seed} {step}")
        move = task.moves[step // 2] if files else "create"
        name = chance.choice(sorted(files)) if files else None
        calls = getattr(self, move)(chance, name, files.get(name))
        self._log(f"model: {[(call.tool, call.arguments) for call in calls]}")
        return calls

    def insert(self, chance, name, lines):
        anchor = chance.choice(lines)
        return [edit(name, f"{anchor}\n", f"{anchor}\n{self.line('model')}\n")]

    def replace(self, chance, name, lines):
        if old := [line for line in lines if lines_in(line, "old")]:
            return [edit(name, f"{chance.choice(old)}\n", f"{self.line('model')}\n")]
        return self.insert(chance, name, lines)

    def create(self, chance, name, lines):
        return [write(self._new_name(chance), f"{self.line('model')}\n")]

    def move(self, chance, name, lines):
        return [Call("Move", source=name, destination=self._new_name(chance))]

    def delete(self, chance, name, lines):
        self.deleted |= {name, *lines_in("\n".join(lines))}
        return [Call("Delete", file_path=name)]

    def sed(self, chance, name, lines):
        return [bash(f"sed -i '{chance.randint(1, len(lines))}a {self.line('model')}' {name}")]

    def append(self, chance, name, lines):
        return [bash(f"echo {self.line('model')} >> {name}")]

    def mv(self, chance, name, lines):
        return [bash(f"mkdir -p src && mv {name} {self._new_name(chance)}")]

    def rm(self, chance, name, lines):
        self.delete(chance, name, lines)
        return [bash(f"rm {name}")]

    def job(self, chance, name, lines):
        """A formatter, which ends some steps later or after the run."""
        formatting = f"sed -i 's/^old.*/&;/' {chance.choice([name, _FILES])}"
        pause = f"sleep {chance.choice([0.2, 0.5, 1])}"
        command = "; ".join(chance.sample([formatting, pause], 2))
        return [bash(command, run_in_background=True)]

    def git_inside(self, chance, name, lines):
        commands = ["git add -A", "git stash", "git stash -u && git stash pop", "git stash pop"]
        return [bash(chance.choice(commands))]

    def git_outside(self, chance, name, lines):
        appending = f"echo {self.line('model')} >> {name}"
        return [bash(chance.choice([COMMIT, COMMIT, "git diff", appending]), unsandboxed=True)]

    def delegate(self, chance, name, lines):
        moves = ["insert", "replace", "sed", "append"]
        tasks = [Task(chance.random(), chance.choices(moves, k=2)) for _ in range(2)]
        return [Call("Delegate", prompt=self.prompt(task)) for task in tasks]

    def _new_name(self, chance):
        return f"{chance.choice(['', 'src/'])}new{next(self._numbers)}.txt"
