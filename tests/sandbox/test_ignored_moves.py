"""A move into an ignored place must not be staged as a deletion alone."""

import pytest

UTIL = "import old\n\n\ndef double(number):\n    return old.times(number, 2)\n"


@pytest.fixture
def project(usual):
    usual.save({".gitignore": "lib/\n*.bak\n", "util.py": UTIL, "lib/other.py": "pass\n"})
    (usual.root / "link").symlink_to("util.py")
    return usual


@pytest.mark.parametrize(
    "command",
    [
        "mv util.py lib/",
        "mv util.py util.bak",
        "mv link lib/",
        "mv util.py lib/ && sed -i s/old/new/ lib/util.py",
        "mkdir -p lib/a/b && mv util.py lib/a/b && seq 100 >> lib/a/b/util.py",
        "sed 's/$/\\r/; s/    /\\t/' util.py > lib/util.py && rm util.py",
    ],
)
async def test_the_deletion_is_dropped_with_a_note(project, command):
    done = await project.run(command)
    assert done.code == 0 and "moved to a place that is ignored" in done.notes[-1]
    assert await project.staged() == {}


@pytest.mark.parametrize(
    "command",
    [
        "rm util.py && echo 'import sys; print(sys.argv)' > lib/util.py",
        "sed s/old/new/ util.py > lib/renamed.py && rm util.py",
        "mkdir src && mv util.py src/ && sed -i s/old/new/ src/util.py && cp src/util.py lib/",
    ],
    ids=["only the name is alike", "only the text is alike", "moved in the project, then built"],
)
async def test_any_other_deletion_is_staged(project, command):
    await project.out(command)
    assert (await project.staged())["util.py"] is None
