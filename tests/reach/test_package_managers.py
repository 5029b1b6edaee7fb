"""Real package managers, through the proxy and the user's own, against an index over HTTPS."""

import hashlib
import io
import json
import os
import ssl
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from kit import needs
from kit.servers import file_server
from kit.world import bash

INDEX = "https://index.test"


@pytest.fixture
def index(world, internet, monkeypatch):
    """The folder that is served. Tools trust its certificate, as they would a company's."""
    authority, own, key = (world.home / name for name in ("ca.crt", "own.crt", "own.key"))
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for rest in (
        "-subj /CN=authority -keyout ca.key -out ca.crt -addext keyUsage=keyCertSign",
        "-subj /CN=index.test -keyout own.key -out own.crt -CA ca.crt -CAkey ca.key "
        "-addext subjectAltName=DNS:index.test -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {rest}".split(), cwd=world.home, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(own, key)
    for name in [
        "SSL_CERT_FILE",
        "PIP_CERT",
        "NODE_EXTRA_CA_CERTS",
        "CARGO_HTTP_CAINFO",
        "GIT_SSL_CAINFO",
    ]:
        monkeypatch.setenv(name, str(authority))
    monkeypatch.setenv("npm_config_cafile", str(authority))
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NPM_CONFIG_CAFILE"):
        monkeypatch.delenv(name, raising=False)
    world.save(".gitignore", "*\n")
    with file_server(internet.folder, tls) as server:
        internet.tunnel_to = server.port
        yield server.folder


def publish(index, name, data):
    (index / name).parent.mkdir(parents=True, exist_ok=True)
    (index / name).write_bytes(data if isinstance(data, bytes) else data.encode())


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def wheel(world, index):
    files = {
        "pad.py": "print('padded')",
        "pad-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: pad\nVersion: 1.0\n",
        "pad-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "pad-1.0.dist-info/RECORD": "",
    }
    publish(index, f"pad/{(name := 'pad-1.0-py3-none-any.whl')}", zipped(files))
    publish(index, "pad/index.html", f'<a href="{name}">{name}</a>')
    return f"--target lib --index-url {INDEX} pad && {sys.executable} lib/pad.py"


def pip(world, index):
    return f"{sys.executable} -m pip install {wheel(world, index)}"


def uv(world, index):
    return f"{needs.program('uv')} pip install --python {sys.executable} {wheel(world, index)}"


def npm(world, index, program="npm install --fetch-retries 0 --no-audit"):
    needs.program(program.split()[0])
    about = {"name": "pad", "version": "1.0.0"}
    files = {"package/package.json": json.dumps(about), "package/index.js": "console.log('padded')"}
    publish(index, "pad.tgz", data := tarred(files))
    about["dist"] = {"tarball": f"{INDEX}/pad.tgz", "shasum": hashlib.sha1(data).hexdigest()}
    versions = {"versions": {"1.0.0": about}, "time": {"1.0.0": "2020-01-01T00:00:00.000Z"}}
    publish(index, "pad", json.dumps({"name": "pad", "dist-tags": {"latest": "1.0.0"}} | versions))
    world.save("package.json", "{}")
    return f"{program} --registry {INDEX} pad && node node_modules/pad"


def pnpm(world, index):
    return npm(world, index, "pnpm add")


def cargo(world, index):
    needs.program("cargo")
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\n'
    files = {"pad-1.0.0/Cargo.toml": manifest.format("pad"), "pad-1.0.0/src/lib.rs": "// padded"}
    publish(index, "pad.crate", data := tarred(files))
    publish(index, "config.json", json.dumps({"dl": INDEX + "/{crate}.crate"}))
    about = {"name": "pad", "vers": "1.0.0", "deps": [], "features": {}}
    publish(index, "3/p/pad", json.dumps(about | {"cksum": hashlib.sha256(data).hexdigest()}))
    needed = '[dependencies]\npad = { version = "1", registry = "own" }\n'
    world.save("Cargo.toml", manifest.format("app") + needed)
    world.save("src/lib.rs", "")
    registry = f"CARGO_REGISTRIES_OWN_INDEX=sparse+{INDEX}/"
    return f"{registry} cargo vendor && cat vendor/pad/src/lib.rs"


def go(world, index):
    needs.program("go")
    module, top = "module index.test/pad\n", "index.test/pad@v1.0.0"
    code = 'package pad\nconst Word = "padded"'
    versions = "index.test/pad/@v/v1.0.0"
    publish(index, f"{versions}.zip", zipped({f"{top}/go.mod": module, f"{top}/pad.go": code}))
    publish(index, f"{versions}.mod", module)
    publish(index, f"{versions}.info", '{"Version": "v1.0.0"}')
    world.save("go.mod", "module app\ngo 1.20\nrequire index.test/pad v1.0.0\n")
    world.save("app.go", 'package app\nimport _ "index.test/pad"\n')
    return "go mod tidy && go mod vendor && cat vendor/index.test/pad/pad.go"


def git(world, index):
    publish(index, "pad/file", "padded")
    commit = "git -c user.name=a -c user.email=a@a.test commit -qm first"
    line = f"git init -q && git add . && {commit} && git update-server-info"
    subprocess.run(line, shell=True, cwd=index / "pad", check=True)
    return f"git clone {INDEX}/pad/.git $TMPDIR/pad && cat $TMPDIR/pad/file"


@pytest.mark.parametrize("manager", [pip, uv, npm, pnpm, cargo, go, git])
async def test_an_install_takes_one_yes(agent, world, index, answering, manager, rust, monkeypatch):
    monkeypatch.setenv("GOPROXY", INDEX)
    monkeypatch.setenv("GOSUMDB", "off")
    asked = answering("Allow once")
    await agent.run(bash(manager(world, index)), "Done.")
    assert "padded" in world.result(0), world.result(0)
    assert ["index.test" in each.message for each in asked] == [True]


async def test_a_build_whose_cache_is_full_asks_nothing(agent, world, index, answering):
    asked, line = answering("Allow once"), uv(world, index)
    await agent.run(bash(line), bash(f"rm -r lib; {line}"), "Done.")
    assert "padded" in world.result(1)
    assert len(asked) == 1


async def test_npm_asks_nothing_to_run_a_script(agent, world, internet, answering, monkeypatch):
    needs.program("npm")
    for name in ("CI", "npm_config_update_notifier", "NPM_CONFIG_UPDATE_NOTIFIER"):
        monkeypatch.delenv(name, raising=False)
    world.save("package.json", json.dumps({"scripts": {"dev": "sleep 1; expr 6 + 36"}}))
    asked = answering("Deny")
    await agent.run(bash(f"npm --registry {INDEX} run dev"), "Done.")
    assert "42" in world.result(0) and not asked


@pytest.fixture
def rust(monkeypatch):
    """Its toolchains are in the real home folder."""
    import pwd

    home = Path(pwd.getpwuid(os.getuid()).pw_dir)
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", str(home / ".rustup")))
