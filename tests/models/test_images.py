import base64
import json

from kit.model import Call
from tandem.core.events import Notice
from tandem.core.messages import Image, ToolOutput, User

PICTURES = [Image("image/png", b"the first"), Image("image/jpeg", b"the second")]


async def ask_about_pictures(chat, model):
    model.play(call := Call("Read", file_path="b.jpg"))
    chat.messages[1] = User("Compare them.", images=(PICTURES[0],))
    await chat.step()
    chat.messages[-1] = ToolOutput(call.id, "Read", "", True, images=(PICTURES[1],))
    await chat.ask()
    sent = json.dumps(model.requests[1].body)
    return [sent.count(base64.b64encode(each.data).decode()) for each in PICTURES]


async def test_the_users_and_the_tools_images_reach_the_model(talk, model, name):
    assert await ask_about_pictures(talk(name), model) == [1, 1]


async def test_a_model_that_cannot_see_is_told_and_so_is_the_user(talk, model):
    chat = talk("deepseek/deepseek-v4-pro")
    assert await ask_about_pictures(chat, model) == [0, 0]
    assert model.requests[1].text.count("An image was left out") == 2
    assert ["cannot see" in event.text for event in chat.events_of(Notice)] == [True]
