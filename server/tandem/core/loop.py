"""The agent loop: ask the model, run its calls, and go round until it has an answer."""

from itertools import count

from tandem_tools.contract import Result

from .calls.batch import Batches
from .calls.repetition import SpinGuard
from .deps import Parts
from .ending import Stop
from .events import Paused, Steered, StepStarted
from .history.history import History
from .history.read_ledger import Ledger
from .messages import Assistant, Reply, System, User
from .ports import ModelError
from .replies.classify import Act, Again, Answer, Coach, CutOff
from .replies.repair import mend, well_formed
from .replies.request import Exchanges

_CHILD_BRIEF = (
    "Another agent has handed you this part of its task. You share its stage. It sees only "
    "your final answer, so put there what you found and what you changed."
)


class Loop:
    def __init__(self, parts: Parts, history: History, ledger: Ledger) -> None:
        self._parts, self._history, self._ledger = parts, history, ledger
        self._coach = Coach(parts.toolbox, answers_in_json=parts.output_schema is not None)
        self._spin = SpinGuard(parts.view)
        self._batches = Batches(parts, history, ledger, self._spin, self._run_child)
        self.exchanges = Exchanges(parts, history, ledger, self._spin)

    async def run(self) -> str:
        """Returns the answer. Every other way out is an exception: `Stop`, for the most part."""
        parts, steps = self._parts, count(1)
        while True:
            await self._listen()
            parts.budget.check_calls()
            self._spin.check()
            parts.budget.take_step()
            parts.emit(StepStarted(next(steps)))

            reply = await self.exchanges.next_reply(self._coach.allowance)
            match self._coach.read(reply):
                case Act(remark):
                    succeeded = await self._act(remark, reply)
                    if reply.final and succeeded and remark and await self._may_finish(remark):
                        return remark
                case Answer(text):
                    native = reply.native if reply.text.strip() else None
                    await self._history.append(Assistant(text, native=native))
                    if await self._may_finish(text):
                        return text
                case Again(nudge, said):
                    await self._note(Assistant(said), User(nudge))
                case CutOff(said, why):
                    await self._note(Assistant(said))
                    raise Stop("incomplete", f"{said}\n\n[{why}]".strip())

    async def _note(self, *messages: Assistant | User) -> None:
        for message in messages:
            if message.text:
                await self._history.append(message)

    async def _listen(self) -> None:
        """Wait out a pause, then pass on what has happened since the last step."""
        parts = self._parts
        if parts.steering.paused:
            parts.emit(Paused())
            with parts.budget.clock_stopped():
                await parts.steering.until_resumed()
        if parts.news and (news := await parts.news()):
            await self._history.append(User(well_formed(news)))
        while message := parts.steering.take():
            await self._history.append(message)
            steered = Steered("\n".join(message.said))
            await parts.recorder.trace(steered)
            parts.emit(steered)

    async def _act(self, remark: str, reply: Reply) -> bool:
        parts = self._parts
        calls = mend(reply.calls, self._history.call_ids)
        if all(parts.toolbox.traits(c.call.tool).free_step for c in calls):
            parts.budget.refund_step()
        message = Assistant(remark, tuple(each.call for each in calls), reply.native)
        return await self._batches.run(message, calls)

    async def _may_finish(self, answer: str) -> bool:
        steering = self._parts.steering
        if not steering.has_mail and (objection := await self._parts.middleware.on_answer(answer)):
            await self._history.append(User(well_formed(objection)))
            return False
        return not steering.has_mail

    async def _run_child(self, call: str, prompt: str) -> Result:
        parts = self._parts.for_child(call)
        history, ledger = History(parts.recorder), Ledger(parts.match_lines)
        system = [message for message in self._history.messages[:1] if isinstance(message, System)]
        await history.begin(User(f"{_CHILD_BRIEF}\n\n{prompt}", said=(prompt,)), system)
        try:
            return Result(await Loop(parts, history, ledger).run())
        except ModelError as error:
            return Result(f"The child run failed: {error}", ok=False)
        except Stop as stop:
            if stop.ending.reason not in ("stuck", "overflow", "incomplete"):
                raise  # a shared limit or a middleware stops the parent too
            return Result(f"The child run did not finish. {stop}", ok=False)
        finally:
            self._ledger.bytes_saved += ledger.bytes_saved
