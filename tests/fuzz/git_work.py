"""Random edits and git commands give the same through Tandem as they do in a plain shell."""

import random
import re
import shutil
import subprocess

from kit.world import bash, write

FILES = ("a", "b", "d/c")
# As a formatter would, it rewrites what is being committed. It refuses once if the mark is there.
HOOK = """#!/bin/sh
for file in $(git diff --cached --name-only --diff-filter=d); do
    grep -q messy "$file" || continue
    sed -i s/messy/tidy/ "$file"
    if grep -q strict "$file"; then exit 1; fi
    git add "$file"
done
"""
SET_UP = """git init -qb main && git add . && git commit -qm base && git switch -qc side
sed -i '2s/.*/side/' a && sed -i '9s/.*/side/' b && git commit -qam side && git switch -q main
sed -i '2s/.*/main/' a && git commit -qam main"""
# Everything that the oracle compares. Times are fixed, so the same commits have the same ids.
STATE = """git status --porcelain -b -uall; git ls-files --stage; git for-each-ref refs/heads
git rev-parse HEAD; git log -g --format=%T refs/stash -- 2>/dev/null
find . -name .git -prune -o -type f -print | sort | xargs tail -n +1"""
WHO = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {
        "NAME": "a",
        "EMAIL": "a@example.invalid",
        "DATE": "1700000000 +0000",
    }.items()
}
_RESOLVE = "sed -i '/^<<<<<<<\\|^=======\\|^>>>>>>>/d' a b d/c"


def steps(seed, count=12):
    """Each is a command line with whether it asks for the real disk, or a new file's name."""
    pick = random.Random(seed)

    def change(number):
        word = pick.choice(["plain", "messy", "messy strict"])
        return f"sed -i '{pick.randint(1, 10)}s/.*/{word} {number}/' {pick.choice(FILES)}"

    for number in range(count):
        file = pick.choice(FILES)
        lines = pick.choice(
            [
                *([[change(number)]] * 5),
                [f"new{number}"],
                [f"git add {file}"],
                ["git add -A"],
                [f"git restore --staged {file}"],
                [f"git restore {file}"],
                [f"git mv {file} {file}{number}", f"git mv {file}{number} {file}"],
                [f"git commit -m c{number}"],
                [f"git commit -am c{number}"],
                ["git commit --amend --no-edit"],
                ["git stash", "git stash pop"],
                [f"git switch {pick.choice(['main', 'side'])}"],
                [f"git switch -c b{number}"],
                ["git merge --no-edit side", _RESOLVE, "git add -A", "git commit --no-edit"],
                ["git rebase side", _RESOLVE, "git add -A", "git rebase --continue"],
                ["git rebase --abort"],
                [f"git reset --{pick.choice(['soft', 'mixed', 'hard'])} HEAD~"],
                ["!git stash -u"],
                ["git stash pop"],
            ]
        )
        for line in lines:
            yield (
                line.removeprefix("!"),
                line.startswith("!")
                or (pick.random() < 0.2 and "stash" not in line and not line.startswith("new")),
            )


def compare(world, seed):
    """Returns the two states. The steps are split over two prompts, with an Apply at the end."""
    world.env |= WHO | {"GIT_EDITOR": "true"}
    world.configure(sandbox="require", permissions={"allow": ["unsandboxed(*)"]})

    def sh(line, cwd):
        options = {"cwd": cwd, "env": world.env, "capture_output": True, "text": True}
        return subprocess.run(["bash", "-c", line], **options).stdout

    for name in FILES:
        world.save(name, "".join(f"{name} {number}\n" for number in range(1, 11)))
    sh(SET_UP, world.root)
    world.save(".git/hooks/pre-commit", HOOK).chmod(0o755)
    world.save("b", world.text("b") + "the user's own work\n" * (seed % 3 == 0))
    plain = shutil.copytree(world.root, world.root.with_name("plain"))

    # The last one hands the index over, which Apply alone does not do.
    played = [*steps(seed), ("git commit --allow-empty --no-verify -m last", True)]
    calls = []
    for line, is_outside in played:
        is_new = re.fullmatch(r"new\d+", line)
        sh(f"echo new > {line}" if is_new else line, plain)
        calls.append(write(line, "new\n") if is_new else bash(line, unsandboxed=is_outside))
    half = next(n for n in range(len(calls) // 2, len(calls)) if played[n - 1][0] != "git stash")
    for part, flags in ((calls[:half], []), (calls[half:], ["--chat", "last"])):
        world.model.play(*part, "Done.")
        world.cli("run", "Go.", *flags)
    world.cli("apply")
    return played, sh(STATE, world.root), sh(STATE, plain)
