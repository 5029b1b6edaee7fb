"""A day of 300 steps in one chat: 25 prompts, each followed by a review of 1 to 30 minutes.

The day is the same each time. It does not react to what the model is told, but a line that
compaction has dropped is sent again when its file is read again, and so is paid for.
"""

from dataclasses import dataclass
from random import Random

from kit.model import Call, Reply
from kit.world import edit, read

PROMPTS, STEPS = 25, 12
FILES, LINES = 80, 240
FILES_IN_A_TASK = 4

_WORDS = ["the", "a", "of", "value", "list", "parse", "check", "order", "index", "result", "when"]


@dataclass(frozen=True)
class Run:
    prompt: str
    replies: list
    review_seconds: float


def prose(random, characters):
    return " ".join(random.choices(_WORDS, k=characters // 5))


SUMMARY = Reply(prose(Random(0), 8_000), reasoning=prose(Random(1), 2_000))


def name(file):
    return f"src/module{file}.py"


def line(file, row):
    return f"value_{file}_{row} = compute(order, {row}, index)\n"


def make_project(world):
    for file in range(FILES):
        world.save(name(file), "".join(line(file, row) for row in range(LINES)))


def runs():
    random, edited = Random(300), [0] * FILES
    for number in range(PROMPTS):
        # Neighbouring tasks share files.
        files = random.sample(range(number * 3, number * 3 + 8), FILES_IN_A_TASK)
        steps = [[Call("Grep", pattern=f"value_{files[0]}_1\\d\\b", output_mode="content")]]
        steps += [[read(name(file))] for file in files]
        while len(steps) < STEPS - 1:
            file = random.choice(files)
            edited[file] += 1
            old = line(file, edited[file] * 7)
            steps.append([edit(name(file), old, f"# {prose(random, 500)}\n{old.upper()}")])
            if random.random() < 0.4:
                steps[-1].append(read(name(random.randrange(FILES)), limit=60))
        replies = [Reply("", calls, reasoning=prose(random, 600)) for calls in steps]
        replies.append(Reply(prose(random, 1_000), reasoning=prose(random, 600)))
        yield Run(prose(random, 250), replies, random.uniform(1, 30) * 60)


def as_one_run():
    """The same calls after one prompt, so that there is no pause and no end of a task."""
    first, *_, last = day = [*runs()]
    steps = [reply for run in day for reply in run.replies[:-1]]
    yield Run(first.prompt, [*steps, last.replies[-1]], 0)
