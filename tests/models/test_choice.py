import pytest

from tandem.core.ports import ModelError
from tandem.models.catalog import Catalog, listed_for, reachable_models
from tandem.models.connections import ModelOptions
from tandem.models.failure import Failure
from tandem.models.failure_causes import with_advice
from tandem.models.providers import NO_MODEL, PROVIDERS, default_model, is_openai_model, missing_key
from tandem.models.routes import choose_route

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


@pytest.mark.parametrize("provider", PROVIDERS, ids=lambda provider: provider.name)
def test_each_default_is_known_and_fit_for_the_job(provider):
    # The list has few of OpenRouter's names, so that one is checked under its maker's.
    name = provider.model.replace("openrouter/", "").replace("sonnet-5.5", "sonnet-5-5")
    name, entries = Catalog().look_up(name).like or name, Catalog().chat_models()
    facts = entries.get(name) or entries[name.partition("/")[2]]
    assert facts["supports_function_calling"] and "deprecation_date" not in facts
    listed = reachable_models(None, {provider.variable: "x"})
    [default] = [each for each in listed if each.name == provider.model]
    assert default.reasoning and default.window >= 128_000 and default.input_price > 0


def test_a_look_up_finds_what_parsing_the_whole_list_finds():
    catalog = Catalog()
    for listed in listed_for(catalog, {"anthropic", "deepseek", "groq", "gemini"}):
        info = catalog.look_up(listed.name)
        assert info.listed and listed.window in (info.window, None), listed.name


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("anthropic/claude-sonet-5-5", "Did you mean anthropic/claude-sonnet-5-5?"),
        ("anthropic/otter", "`tandem models` lists the names"),
    ],
)
def test_a_wrong_name_at_the_provider_gets_advice(name, advice):
    route = choose_route("anthropic", "auto", None, {})
    assert advice in with_advice(Failure(f"model: {name}", 404), ModelOptions(name), route)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("openai/gpt-5.5", True),
        ("o3", True),
        ("azure/gpt-5.5", True),
        ("openrouter/openai/gpt-5.5", True),
        ("bedrock/openai.gpt-oss-120b-1:0", True),
        ("openai/qwen3-coder", False),
        ("claude-sonnet-5-5", False),
    ],
)
def test_whether_openai_made_a_model(name, expected):
    assert is_openai_model(name) is expected
