"""The core with nothing behind it: a model, journal, authorizer and tools that live in memory."""

import asyncio
import inspect
import json
from pathlib import Path
from types import SimpleNamespace

from kit.model import SUMMARIZE
from tandem.config.settings import Limits
from tandem.core.budget import Budget
from tandem.core.calls.toolbox import Toolbox
from tandem.core.deps import RunDeps, Steering
from tandem.core.events import RunEnded, RunStarted, Text
from tandem.core.history.read_ledger import ReadLedger
from tandem.core.messages import Assistant, Call, Reply, System, ToolOutput, Usage
from tandem.core.middleware import Chain
from tandem.core.ports import Ruling
from tandem.core.run_lifecycle import Opening, Run, run_with_middleware
from tandem.workspace.merge.diff import matching_blocks
from tandem_tools.contract import Arguments, Result, Tool, Traits


def call(tool, /, *, id="", raw=None, **arguments):
    return Call(id, tool, json.dumps(arguments) if raw is None else raw)


def calls(*made, text="", **more):
    return Reply(text, made, **more)


class ProbeArguments(Arguments):
    path: str = "a"


class Probe(Tool):
    """A tool made of two functions of its `path` argument."""

    description = "For tests."
    arguments = ProbeArguments

    def __init__(self, name, body=None, effects=lambda path: (), **traits):
        self.name, self.traits = name, Traits(**traits)
        self._body, self._effects = body or (lambda path, context: path), effects
        self.ran = []

    def effects(self, args, view):
        return self._effects(Path("/", args.path))

    async def run(self, args, context):
        self.ran.append(args.path)
        outcome = self._body(args.path, context)
        outcome = await outcome if inspect.isawaitable(outcome) else outcome
        return outcome if isinstance(outcome, Result) else Result(outcome)


class ScriptedModel:
    window = tariff = None
    result_bytes = 30_000

    def __init__(self):
        self.script, self.requests, self.faults = [], [], []
        self.otherwise = "Done."
        self.summary, self.summaries = "The work is under way.", []
        self.spares = 0

    async def complete(self, request, emit):
        self.faults += history_faults(request.messages)
        if SUMMARIZE in request.messages[-1].text:
            self.summaries.append(request)
            step = self.summary
        else:
            self.requests.append(request)
            step = self.script.pop(0) if self.script else self.otherwise
        step = step(request) if callable(step) else step
        step = await step if inspect.isawaitable(step) else step
        if isinstance(step, Exception):
            raise step
        reply = Reply(step) if isinstance(step, str) else step
        for start in range(0, len(reply.text), 3):
            emit(Text(reply.text[start : start + 3]))
        usage = Usage(100, 10, cost=0.01) if reply.usage == Usage() else reply.usage
        return Reply(**vars(reply) | {"usage": usage})

    def fall_back(self, why, emit):
        self.spares -= 1
        return self.spares >= 0


def history_faults(messages):
    """Why a provider would refuse these messages."""
    faults, unanswered, seen = [], [], set()
    for message in messages:
        made = message.calls if isinstance(message, Assistant) else ()
        json.dumps([message.text, *(each.arguments for each in made)], ensure_ascii=False).encode()
        if not made and not message.text.strip():
            faults.append("a blank message")
        if isinstance(message, ToolOutput):
            if not unanswered or unanswered.pop(0) != message.call:
                faults.append("a stray result")
            continue
        if unanswered:
            faults.append("a call without a result")
        for each in made:
            if not each.id or each.id in seen or type(json.loads(each.arguments)) is not dict:
                faults.append(f"a bad call: {each}")
            seen.add(each.id)
        unanswered = [each.id for each in made]
    return faults + ["a call without a result"] * bool(unanswered)


class Notebook:
    def __init__(self):
        self.messages, self.traced = [], []

    async def append(self, message, *events):
        self.messages.append(message)
        self.traced += events
        await asyncio.sleep(0)

    async def restart(self, messages):
        self.messages = list(messages)
        await asyncio.sleep(0)

    async def trace(self, event):
        self.traced.append(event)
        await asyncio.sleep(0)

    def trace_with_next(self, event):
        self.traced.append(event)

    def child(self, call):
        return Notebook()


class Permissive:
    def __init__(self):
        self.asked = []

    async def authorize(self, proposal):
        self.asked.append(proposal)
        return Ruling(True, proposal, "test", "it is a test")

    async def confirm(self, earlier, effects):
        return earlier


class Bare:
    def __init__(self, *tools, **limits):
        self.tools, self.limits = tools, Limits(**limits)
        self.model, self.recorder, self.authorizer = ScriptedModel(), Notebook(), Permissive()
        self.view = SimpleNamespace(revision=0)
        self.steering = Steering()
        self.middleware, self.events = [], []
        self.run = self.go_on = None

    async def play(self, *script):
        self.model.script = list(script)
        budget = Budget(self.limits, go_on=self.go_on)

        async def work():
            parts = RunDeps(
                model=self.model,
                toolbox=Toolbox(self.tools),
                view=self.view,
                authorizer=self.authorizer,
                recorder=self.recorder,
                emit=self.events.append,
                budget=budget,
                middleware=Chain(self.middleware),
                steering=self.steering,
                match_lines=matching_blocks,
                situation=lambda: "Files changed: a",
            )
            opening = Opening([System("Be good.")], False, ReadLedger(matching_blocks))
            return await run_with_middleware(parts, opening, "The goal.")

        async def settle(ending):
            return RunEnded("chat", ending.reason, ending.text, usage=budget.usage)

        self.run = Run(RunStarted("chat", "The goal."), work, settle, self.events.append)
        ended = await self.run.execute()
        assert not self.model.faults
        return ended

    def results(self, step):
        """What the calls of that step, counted from 0, gave back."""
        messages = self.model.requests[step + 1].messages
        last = max(i for i, message in enumerate(messages) if isinstance(message, Assistant))
        return [message for message in messages[last:] if isinstance(message, ToolOutput)]

    def of_type(self, kind):
        return [event for event in self.events if event.type == kind]

    @property
    def shown(self):
        return "".join(event.text for event in self.of_type("text"))
