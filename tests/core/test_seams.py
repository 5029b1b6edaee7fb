from dataclasses import replace

from kit.bare import Bare, Probe, call, calls
from tandem.core.messages import Reply, User
from tandem.core.middleware import Middleware
from tandem.core.ports import Stop


class Tagging(Middleware):
    def __init__(self, tag):
        self.tag = tag

    async def before_run(self, prompt):
        return prompt + self.tag

    async def after_model(self, reply):
        return replace(reply, text=reply.text and reply.text + self.tag)

    async def around_tool(self, call, proceed):
        result = await proceed()
        return replace(result, text=result.text + self.tag)


async def test_the_first_middleware_is_outermost():
    bare = Bare(Probe("Act"))
    bare.middleware = [Tagging("1"), Tagging("2")]
    ended = await bare.play(calls(call("Act")))
    assert bare.model.requests[0].messages[-1].text == "The goal.12"
    assert (bare.results(0)[0].text, ended.text) == ("a21", "Done.21")


async def test_a_middleware_can_stand_in_for_the_model():
    class Canned(Middleware):
        async def around_model(self, request, proceed):
            return Reply("Canned.")

    bare = Bare()
    bare.middleware = [Canned()]
    assert (await bare.play()).text == "Canned." and not bare.model.requests


async def test_a_middleware_can_end_or_park_the_run_from_inside_a_call():
    class Stopping(Middleware):
        async def around_tool(self, call, proceed):
            raise Stop(call.arguments["path"], "Enough.")

    for reason in ("done", "blocked"):
        bare = Bare(Probe("Act"))
        bare.middleware = [Stopping()]
        ended = await bare.play(calls(call("Act", path=reason)))
        assert (ended.reason, ended.text) == (reason, "Enough.")


async def test_an_objection_sends_the_model_back_to_work():
    class Picky(Middleware):
        async def on_answer(self, answer):
            return None if answer == "Better." else "Try harder."

    bare = Bare()
    bare.middleware = [Picky()]
    assert (await bare.play("Poor.", "Better.")).text == "Better."
    assert bare.model.requests[1].messages[-1].text == "Try harder."


async def test_a_steer_during_the_last_reply_is_heard():
    def last(request):
        bare.steering.post(User("One more thing."))
        return "Finished."

    bare = Bare()
    assert (await bare.play(last, "That too.")).text == "That too."
    assert bare.model.requests[1].messages[-1].text == "One more thing."
