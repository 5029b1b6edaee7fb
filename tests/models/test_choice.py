import pytest

from tandem.core.ports import ModelError
from tandem.models.providers import NO_MODEL, default_model, missing_key

KEYS = [word.strip(",.") for word in NO_MODEL.split() if "_API_KEY" in word]


def test_no_key_means_no_model():
    assert default_model({"OPENAI_API_KEY": "", "HOME": "/"}) is None
    assert {"ANTHROPIC_API_KEY", "OPENAI_API_KEY"} <= set(KEYS)


@pytest.mark.parametrize("key", KEYS)
def test_each_advertised_key_picks_a_model_that_needs_it(key):
    model = default_model({key: "x"})
    assert missing_key(model, None, {}) == key
    assert missing_key(model, None, {key: "x"}) is None


@pytest.mark.parametrize(
    ("model", "api_base", "environ", "missing"),
    [
        ("claude-sonnet-4-6", None, {"OPENAI_API_KEY": "x"}, "ANTHROPIC_API_KEY"),
        ("gpt-4o", None, {}, "OPENAI_API_KEY"),
        ("openai/local", "http://localhost:1/v1", {}, None),
        ("openai/local", None, {"OPENAI_BASE_URL": "http://localhost:1/v1"}, None),
        ("gemini/any", None, {"GOOGLE_API_KEY": "x"}, None),
        ("ollama_chat/any", None, {}, None),
    ],
)
def test_a_key_is_missing_only_if_it_is_surely_needed(model, api_base, environ, missing):
    assert missing_key(model, api_base, environ) == missing


async def test_a_missing_key_is_named_before_any_request(talk, monkeypatch):
    for variable in ("API_KEY", "API_BASE", "BASE_URL"):
        monkeypatch.delenv(f"DEEPSEEK_{variable}", raising=False)
    with pytest.raises(ModelError, match="set DEEPSEEK_API_KEY"):
        await talk("deepseek/mock", api_base=None).ask()
