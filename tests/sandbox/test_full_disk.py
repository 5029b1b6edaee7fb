"""A command that fills the disk which holds Tandem's state."""

import subprocess

import pytest

from kit import needs
from kit.world import TANDEM, bash, edit

SMALL_FILES = "for n in 1 2 3 4 5; do seq $n 160000 > part$n.txt; done"


@pytest.mark.parametrize(
    "command",
    ["head -c 20M /dev/zero > out.log", "head -c 20M /dev/zero > out.txt", SMALL_FILES],
    ids=["ignored", "not ignored", "fits, but not in the journal"],
)
@pytest.mark.bubblewrap
def test_the_space_is_given_back_and_the_chat_goes_on(world, command):
    bwrap = needs.program("bwrap")
    world.save(".gitignore", "*.log\n")
    world.save("a.py", "x = 1\n")
    world.model.play(edit("a.py", "1", "2"), bash(f"{command}; : > a.py"), bash("echo b > b.py"))
    world.state.mkdir(parents=True, exist_ok=True)
    small_disk = [bwrap, "--dev-bind", "/", "/", "--size", str(8 * 2**20), "--tmpfs", world.state]
    script = '"$0" run Go. && "$0" apply && "$0" delete last'
    done = subprocess.run(
        [*small_disk, "sh", "-c", script, TANDEM],
        cwd=world.root,
        env=world.env | {"TANDEM_SANDBOX": "require"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if not world.model.requests:
        needs.missing(f"a sandbox on tmpfs, which came with Linux 6.6 ({done.stderr})")
    assert done.returncode == 0, done.stderr
    assert "has no room" in world.result(1)
    assert (world.text("a.py"), world.text("b.py")) == ("x = 2\n", "b\n")
    assert sorted(path.name for path in world.root.iterdir()) == [".gitignore", "a.py", "b.py"]
