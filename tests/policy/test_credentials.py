"""Which variables and files of settings hold a credential, and what is left of them without it."""

import pytest

from tandem.key_redaction import credential_names, key_values, without_credentials_of
from tandem.policy.rules.syntax import Rule, RuleError
from tandem.sandbox.environment import settings_for_commands


@pytest.mark.parametrize(
    "variable",
    [
        "GH_PAT=otter",
        "MYSQL_PWD=1234",
        "PAYMENTS_KEY=otter",
        "SSHPASS=otter",
        "TF_TOKEN_app_example_io=otter",
        "REDIS_URL=redis://:otter@localhost",
        "SENTRY_DSN=https://0123456789abcdef01234567@example.invalid/1",
        "SHOP=Server=db;User Id=sa;Password=otter;",
        "JAVA_OPTS=-Xmx1g -Ddb.password=otter",
        "DEPLOY=ghp_" + "otter" * 7,
        "HEADER=Authorization: Bearer otter-otter-otter",
    ],
)
def test_a_credential(variable):
    name, _, value = variable.partition("=")
    assert credential_names({name: value}) == {name}


@pytest.mark.parametrize(
    "variable",
    [
        "PWD=/gone",
        "OLDPWD=/gone",
        "PATH=/usr/bin:/home/a/sk-learn-experiments-2024/bin",
        "SSH_AUTH_SOCK=/run/agent",
        "CFLAGS=-O2 -DKEY=1",
        "GIT_AUTHOR_NAME=A",
        "GIT_CONFIG_KEY_0=core.editor",
        "DATABASE_URL=postgres://shop@localhost:5432/shop",
        "TOKENIZERS_PARALLELISM=false",
        "PASSWORD_MIN_CHARS=12",
        "GITHUB_SHA=" + "0a" * 20,
    ],
)
def test_no_credential(variable):
    name, _, value = variable.partition("=")
    assert not credential_names({name: value})


@pytest.mark.parametrize("value", ["anything", "lm-studio", "not-needed", "your_api_key_here"])
def test_a_placeholder_is_no_key(value):
    assert key_values({"OPENAI_API_KEY": value}) == []


def test_a_password_that_is_an_ordinary_word_goes_only_from_its_url():
    url = "postgres://postgres:postgres@localhost"
    shown = without_credentials_of([("DATABASE_URL", url)], f"{url}\nimage: postgres")
    assert shown == "postgres://postgres:[key removed]@localhost\nimage: postgres"


@pytest.mark.parametrize("text", ["use(DATABASE_URL)", "use($A, $B)"])
def test_use_takes_one_variable(text):
    with pytest.raises(RuleError, match=r"as in use\(\$DATABASE_URL\)"):
        Rule.parse(text)


@pytest.mark.parametrize(
    ("name", "text", "left"),
    [
        (".yarnrc.yml", "npmScopes:\n  a:\n    npmAuthToken: otter\n", 'npmAuthToken: ""\n'),
        (".yarnrc.yml", "npmAuthIdent: >-\n  a:otter\nb: 1\n", 'npmAuthIdent: ""\nb: 1\n'),
        (".yarnrc.yml", "a: { npmAuthToken: otter, b: 1 }\n", '{ npmAuthToken: "", b: 1 }'),
        (".yarnrc.yml", 'npmAuthToken: "${NPM_TOKEN}"\n', '"${NPM_TOKEN:-}"'),
        (".yarnrc", '"//r.invalid/:_authToken" "otter"\n', '_authToken" ""'),
        ("bunfig.toml", 'a = { token = "otter", url = "u" }\n', 'token = "", url = "u"'),
        ("pip.conf", "index-url = https://a:otter@r.invalid/\n", "https://r.invalid/"),
        ("gradle.properties", "jvm=big\r\nrepoPassword=an otter\r\n", "jvm=big\r\n"),
        (".bundle/config", 'BUNDLE_GEMS__A__COM: "a:otter"\nBUNDLE_JOBS: "4"\n', 'JOBS: "4"'),
        (".m2/settings.xml", "<a><password>otter</password></a>", "<password></password>"),
        ("NuGet.Config", '<add key="ClearTextPassword" value="otter" />', 'value="" />'),
    ],
)
def test_commands_see_settings_without_the_credential(policy, project, name, text, left):
    path = project / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    assert not policy().may_search(path)
    assert policy().may_read_settings(path)
    shown = settings_for_commands(path.name, text.encode(), b"# notice\n").decode()
    assert "otter" not in shown
    assert left in shown
    assert shown.startswith("<") == text.startswith("<")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("gradle.properties", "org.gradle.jvmargs=-Xmx2g\nsigningKey=\nuseToken=true\n"),
        ("settings.xml", "<password>${env.PASSWORD}</password>"),
        ("auth.json", '{"password": "Your password"}'),
    ],
)
def test_build_settings_without_a_credential_are_ordinary_files(policy, project, name, text):
    (project / name).write_text(text)
    assert policy().may_read(project / name)
