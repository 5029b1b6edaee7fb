"""The wheel holds all that the product needs, outside the checkout."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_installs_and_runs(world, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "-q", "--no-deps", "--no-index", wheel], check=True)
    # The dependencies are borrowed. Their folder's own .pth files, and so the checkout, are not.
    [site] = home.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def run(*command):
        return subprocess.check_output(command, cwd=world.root, env=world.env, text=True)

    assert run(python, "-c", "import tandem; print(tandem.__file__)").startswith(str(site))
    assert "the tests pass" in run(home / "bin/tandem", "demo")
    assert "serve" in run(home / "bin/tandem", "setup", "helix")
