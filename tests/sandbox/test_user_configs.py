"""Toolchains keep their settings without their credentials, and what is hidden is named."""

import os
import tomllib

import pytest

from tandem.sandbox.mirror.macos import DeveloperTools
from tandem.sandbox.user_configs import user_configs

MAVEN = """<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <!-- was swordfish -->
  <servers><server><id>a</id><configuration><x>swordfish</x></configuration></server></servers>
  <mirrors><mirror><url>https://me:swordfish@kept.example/m2</url></mirror></mirrors>
  <proxies><proxy><password>swordfish</password></proxy></proxies>
  <profiles><profile><properties>
    <sonar.login>swordfish</sonar.login><gpg.passphrase>swordfish</gpg.passphrase>
  </properties></profile></profiles>
</settings>"""
MISE = """
[tools]
node = ["20", { version = "kept" }]
[env]
NPM_TOKEN = "swordfish"
API_KEY = { value = "swordfish", redact = true }
_.file = "swordfish.env"
[tasks.deploy]
run = "deploy swordfish"
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".m2/settings.xml", MAVEN),
        (".npmrc", "\ufeffis-kept=true\r\n_authToken=swordfish\r\n_password=123swordfish\r\n"),
        (".config/mise/config.toml", MISE),
        (".config/mise/conf.d/work.toml", f"\ufeff{MISE}".replace("\n", "\r\n")),
        (".gradle/gradle.properties", "org.gradle.jvmargs=-Dkept\nnexusPw=swordfish\n"),
        (".config/uv/uv.toml", '[[index]]\nurl = "https://me:swordfish@kept.example"\n'),
        (".config/pypoetry/config.toml", 'virtualenvs.prompt="kept"\npypi-token.a="swordfish"\n'),
    ],
)
def test_settings_stay_and_credentials_go(tmp_path, name, text):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text)
    shown = dict(user_configs(tmp_path, {}))[tmp_path / name].decode()
    assert "kept" in shown
    assert "swordfish" not in shown
    assert not name.endswith(".toml") or tomllib.loads(shown)


def test_a_script_that_may_hold_a_credential_is_left_out(tmp_path):
    (folder := tmp_path / ".gradle/init.d").mkdir(parents=True)
    (folder / "mirror.gradle").write_text("maven { url 'https://kept.example' }")
    (folder / "login.gradle").write_text("credentials { password 'swordfish' }")
    assert dict(user_configs(tmp_path, {})).keys() == {folder / "mirror.gradle"}


@pytest.fixture
async def at_home(usual, home):
    await usual.move_to(home / "code/work/app")
    return usual


async def test_the_nearest_version_file_above_the_project_is_found(at_home, home):
    at_home.save({".nvmrc": "18\n", "code/.nvmrc": "20\n"}, under=home)
    search = "until [ -f .nvmrc ] || [ $PWD = / ]; do cd ..; done; cat .nvmrc"
    assert await at_home.out(search) == "20\n"


@pytest.mark.parametrize("line", ["cat ../shared/a.txt | head", "cat ~/code/work/shared/a.txt"])
async def test_a_hidden_file_is_named_with_the_grant_that_shows_it(at_home, line):
    at_home.save({"../shared/a.txt": "shared\n"})
    shared = at_home.root.parent / "shared"
    [note] = (await at_home.run(line)).notes
    assert f'"{shared}" to the setting `sandbox_read`' in note
    await at_home.end_run()
    at_home.readable.append(shared)
    assert await at_home.out(line) == "shared\n"


async def test_a_file_that_the_user_lacks_too_is_not_blamed_on_the_sandbox(at_home):
    assert (await at_home.run("cat ../shared/a.txt ~/none")).notes == ()


def test_xcodes_tools_go_before_its_shims_and_after_the_users_own(tmp_path, monkeypatch):
    answers = {"xcode-select": "echo /Xcode", "xcrun": 'echo "/Xcode/${2:+bin/}${2:-sdk}"'}
    for name, script in answers.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    _, env = DeveloperTools().adapted("make", {"PATH": "/opt/bin:/usr/bin"})
    assert env == {"PATH": "/opt/bin:/Xcode/bin:/usr/bin", "SDKROOT": "/Xcode/sdk"}


async def test_a_config_that_shows_without_its_credentials_is_not_called_hidden(at_home, home):
    at_home.save({".config/mise/config.toml": MISE}, under=home)
    assert (await at_home.run("cat ~/.config/mise/config.toml missing")).notes == ()


async def test_a_missing_module_is_not_blamed_on_the_network(usual):
    assert (await usual.run("echo ModuleNotFoundError; false")).notes == ()
