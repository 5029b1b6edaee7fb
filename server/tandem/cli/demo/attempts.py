"""`tandem demo --attempts`: a wrong fix, a weakened test and a right fix compete."""

import asyncio
import json
from pathlib import Path

from rich.console import Console

from tandem.app.present.status_lines import attempt_line
from tandem.core.events import AttemptResult
from tandem_tools.contract import Json

from ..terminal.output import print_patch
from .model import serve_scripts
from .scratch_project import TANDEM, environment, scratch_project, settings
from .script import ATTEMPTS, PROMPT

_OPENING = f"""\
Three scripted models get the same prompt, on a scratch project with a failing test. Each works on
its own stage, and the tests rank them. No key is needed.

$ tandem run "{PROMPT}" --verify "python -m unittest" --attempts 3
"""


def demo_attempts() -> int:
    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    console.print(_OPENING)
    with scratch_project() as root:
        return asyncio.run(_compete(root, console))


async def _compete(root: Path, console: Console) -> int:
    async with await serve_scripts(ATTEMPTS) as model:
        _configure(root, settings(model) | {"attempt_models": [f"openai/{m}" for m in ATTEMPTS]})
        events = await _tandem(root, "run", PROMPT, "--attempts", str(len(ATTEMPTS)), "--json")
    ended: Json = json.loads(events.splitlines()[-1]) if events else {}
    if not ended.get("attempts"):
        console.print(f"The demo failed. {ended.get('text', '')}", style="red")
        return 1
    for place, attempt in zip(("best", "then", "last"), ended["attempts"], strict=True):
        style = "green" if attempt["proven"] else "yellow" if attempt["verified"] else "red"
        console.print(f"{place}: attempt {attempt_line(AttemptResult(**attempt))}", style=style)
    console.print("\nThe one review is of the best:\n")
    print_patch(await _tandem(root, "diff"))
    return 0 if ended["proven"] else 1


def _configure(root: Path, values: Json) -> None:
    file = root.parent / "config" / "tandem" / "config.toml"
    file.parent.mkdir(parents=True)
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
    file.write_text("".join(lines), encoding="utf-8")


async def _tandem(root: Path, *arguments: str) -> bytes:
    process = await asyncio.create_subprocess_exec(
        *TANDEM,
        *arguments,
        cwd=root,
        env=environment(root),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
    )
    return (await process.communicate())[0]
