"""Real package managers work in every sandbox with no set-up, and leave the user's caches alone."""

import io
import subprocess
import sys
import tarfile

import pytest

from kit import needs
from kit.packages import make_tarball, make_wheel

BACKEND = """
import os, zipfile

def build_editable(folder, *args, **more):
    with zipfile.ZipFile(f"{folder}/shop-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("shop.pth", os.path.abspath("src"))
        about = "Metadata-Version: 2.1\\nName: shop\\nVersion: 1"
        wheel.writestr("shop-1.dist-info/METADATA", about)
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("shop-1.dist-info/RECORD", "")
    return "shop-1-py3-none-any.whl"
"""
PYPROJECT = """
project = { name = "shop", version = "1" }
build-system = { requires = ["builder"], build-backend = "builder" }
tool.uv = { no-index = true, find-links = ["%s"] }
"""


def on_disk(project, line):
    subprocess.run(line, shell=True, cwd=project.root, check=True, capture_output=True)


def files_in(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


async def test_uv_builds_the_edited_package_from_the_users_cache(usual, home, monkeypatch):
    needs.program("uv")
    monkeypatch.setenv("UV_PYTHON", sys._base_executable)
    usual.readable.append(wheels := usual.base / "wheels")
    make_wheel(wheels, "helper", BACKEND)
    make_wheel(wheels, "builder", "from helper import *", requires="helper")
    usual.save({"pyproject.toml": PYPROJECT % wheels, "src/shop.py": "TAX = 20\n"})
    on_disk(usual, "uv sync")
    before = files_in(home), files_in(usual.root)
    await usual.stage("src/shop.py", "TAX = 25\n")
    line = "uv run -q --reinstall-package shop python -c 'import shop; print(shop.TAX)'"
    assert await usual.out(line, seconds=120) == "25\n"
    assert (files_in(home), files_in(usual.root)) == before


@pytest.mark.parametrize("add", ["pnpm add --offline", "npm install --offline --no-audit"])
async def test_a_package_is_added_to_an_installed_project(usual, home, add):
    needs.program(add.split()[0])
    usual.save({".gitignore": "node_modules\n", "package.json": '{"name": "a"}'})
    usual.save({".npmrc": "update-notifier=false\n"})
    for name in ("one", "two"):
        make_tarball(usual.root, name)
    on_disk(usual, f"{add} ./one.tgz")
    before = files_in(home), files_in(usual.root)
    await usual.out(f"{add} ./two.tgz", seconds=120)
    assert await usual.out("cat node_modules/{one,two}/index.js") == "4242"
    lock = "pnpm-lock.yaml" if "pnpm" in add else "package-lock.json"
    assert (await usual.staged()).keys() == {"package.json", lock}
    assert (files_in(home), files_in(usual.root)) == before


async def test_an_archive_of_another_users_files_unpacks_even_as_root(usual):
    member = tarfile.TarInfo("vendor/lib.c")
    member.size, member.uid, member.gid = 4, 4242, 4242
    with tarfile.open(usual.root / "lib.tar", "w") as archive:
        archive.addfile(member, io.BytesIO(b"code"))
    await usual.out("tar xf lib.tar && tar cf - vendor | tar tf -")
    assert await usual.staged() == {"vendor/lib.c": "code"}
