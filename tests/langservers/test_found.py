"""Servers that Tandem finds by itself, and runs in the sandbox on the view."""

import os
import sys
from pathlib import Path

import psutil
import pytest

from kit import needs
from kit.model import Call
from kit.world import after, bash, edit, eventually, read, write

INSTALLED = Path(__file__).parents[2] / ".tools/langservers/bin"
PROBE = Path(__file__).with_name("probing_server.py")


@pytest.fixture(params=["overlay", "mirror"])
def found(request, world):
    del world.settings["lsp"]
    world.configure(sandbox="require", sandbox_backend=request.param, apply="never")
    world.save(".gitignore", ".venv/\n")
    return world


@pytest.fixture
def probed(found):
    """The project's own server, which is on no PATH."""
    program = f"#!{sys.executable}\n{PROBE.read_text()}"
    found.save(".venv/bin/pyright-langserver", program).chmod(0o755)
    found.save("a.py", "x = 1\n")
    return found


def on_path(world, program):
    if not (INSTALLED / program).exists():
        needs.missing(program)
    world.env["PATH"] = f"{INSTALLED.resolve()}{os.pathsep}{world.env['PATH']}"


def run(world, *script, words=()):
    world.model.play(*script)
    done = world.cli("run", "Do it.", *words)
    assert done.code == 0, done.err
    return done


def probing(code):
    """The server evaluates the first line of the file on which it is asked for a hover."""
    return [
        write("ask.py", f"{code}  # ask"),
        Call("Lsp", action="hover", file_path="ask.py", symbol="ask"),
    ]


def servers_of(world):
    """By their environment, since a sandbox hides what started them."""
    return [
        process
        for process in psutil.process_iter(["cmdline", "environ"])
        if "pyright-langserver" in " ".join(process.info["cmdline"] or ())
        and (process.info["environ"] or {}).get("LC_NAME") == str(world.root.stat().st_ino)
    ]


REAL = {
    "pyright-langserver": (
        {"main.py": "print(1)\n"},
        ("shapes.py", "def area(side: int) -> int:\n    return side\n"),
        ("main.py", "print(1)", "from shapes import area\nprint(area('x'))"),
        'cannot be assigned to parameter "side"',
    ),
    "typescript-language-server": (
        {"tsconfig.json": '{"compilerOptions": {"lib": ["es5"]}}', "main.ts": "export {}\n"},
        ("shapes.ts", "export const area = (side: number) => side\n"),
        ("main.ts", "export {}", "import { area } from './shapes'\narea('x')"),
        "not assignable to parameter of type 'number'",
    ),
    "gopls": (
        {"go.mod": "module m\n\ngo 1.21\n", "main.go": "package main\n\nfunc main() {}\n"},
        ("shapes/shapes.go", "package shapes\n\nfunc Area(side int) int { return side }\n"),
        ("main.go", "func main() {}", 'import "m/shapes"\n\nfunc main() { shapes.Area("x") }'),
        "as int value in argument to shapes.Area",
    ),
}


@pytest.mark.parametrize("program", REAL)
def test_a_real_server_reports_an_error_that_only_a_staged_file_causes(found, program):
    files, new, change, error = REAL[program]
    on_path(found, program)
    for name, text in files.items():
        found.save(name, text)
    main, word = change[0], "Area" if program == "gopls" else "area"
    run(
        found,
        read(main),
        Call("Lsp", action="diagnostics", file_path=main),
        write(*new),
        edit(*change),
        Call("Lsp", action="rename", file_path=new[0], symbol=word, new_name="Size"),
        Call("Delete", file_path=new[0]),
    )
    assert found.result(1) == "No problems."
    assert "error" not in found.result(2)
    [reported] = [line for line in found.result(3).splitlines() if "error:" in line]
    assert reported.startswith(f"{main}:") and error in reported
    assert found.result(4).startswith(f"Renamed in {main}, {new[0]}.")
    assert f"{main}:" in found.result(5).partition("New errors")[2]
    assert found.text(new[0]) is None


def test_it_has_no_secret_and_no_network_and_its_writes_are_dropped(probed, tmp_path):
    probed.save(".env", "KEY=hunter2\n")
    port = probed.model.url.rpartition(":")[2]
    probed.configure(permissions={"allow": ["use(.env)", f"connect(localhost:{port})"]})
    tries = [
        "open('.env').read()",
        "os.environ.get('OPENAI_API_KEY')",
        f"socket.create_connection(('127.0.0.1', {port}))",
        "open('made.py', 'w').write('made')",
        f"open('{probed.home}/escaped', 'w')",
    ]
    run(probed, *(probing(code) for code in tries), bash("ls"))
    secret, key, network, written, _ = (probed.result(n).splitlines()[-1] for n in range(5))
    assert "Tandem keeps this file" in secret and key == "None" and "Error" in network
    assert written == "4" and "made.py" not in probed.result(5)
    assert b"made.py\n" not in probed.cli("diff").out and probed.text("made.py") is None
    assert not (probed.home / "escaped").exists()


def test_one_that_could_read_a_new_secret_gives_no_answer(probed):
    reading = probing("open('.env').read()")
    add_secret = lambda: probed.save(".env", "KEY=hunter2\n")  # noqa: E731
    run(probed, probing("str(1)"), after(add_secret, reading), probing("abs(-7)"))
    assert "hunter2" not in probed.result(1) and probed.result(2).endswith("7")


def test_it_sees_what_a_command_installs(probed):
    look = "open('.venv/package.py').read()"
    install = bash("echo installed > .venv/package.py")
    run(probed, probing(look), install, probing(look + " "))
    assert "FileNotFoundError" in probed.result(0) and "installed" in probed.result(2)


def test_it_reads_packages_but_no_secret_among_them(probed):
    packages = ".venv/lib/site-packages"
    probed.save(f"{packages}/plain/code.py", "plain code")
    probed.save(f"{packages}/other/.env", "KEY=hunter2\n")
    late = f"{packages}/plain/.env"
    run(
        probed,
        probing(f"open('{packages}/plain/code.py').read()"),
        probing(f"open('{packages}/plain/code.py', 'w').write('changed')"),
        probing(f"open('{probed.root}/{packages}/other/.env').read()"),
        after(lambda: probed.save(late, "KEY=hunter2\n"), probing(f"open('{late}').read()")),
    )
    assert "plain code" in probed.result(0) and "hunter2" not in probed.result(2) + probed.result(3)
    assert probed.text(f"{packages}/plain/code.py") == "plain code"


def test_it_checks_an_added_folder(probed, tmp_path):
    (library := tmp_path / "library").mkdir()
    (library / "b.py").write_text("y = 1\n")
    probed.configure(folders=[str(library)])
    run(probed, read("../library/b.py"), edit("../library/b.py", "1", "broken"))
    assert f"../library/b.py:1: error: Broken: {library.resolve()}/b.py" in probed.result(1)


def test_each_attempt_has_its_own(probed):
    def step(request):
        return "Done." if request.results else write("b.py", "broken")

    run(probed, *[step] * 4, words=["--attempts", "2"])
    told = [text for request in probed.model.requests for text in request.results]
    assert len(told) == 2 and all("b.py:1: error: Broken" in text for text in told)


@pytest.mark.parametrize("crashes", [False, True])
def test_it_starts_with_the_first_read_and_ends_with_the_run(probed, crashes):
    probed.env["LC_NAME"] = str(probed.root.stat().st_ino)
    seen = []

    def look():
        seen.append(eventually(lambda: servers_of(probed)) if seen else servers_of(probed))
        if seen[-1] and crashes:
            process.kill()

    probed.model.play(read(".gitignore"), after(look, read("a.py")), after(look, "Done."))
    with probed.spawn("run", "Do it.") as process:
        process.communicate(timeout=60)
    assert not seen[0] and seen[1]
    eventually(lambda: not servers_of(probed))


def test_one_that_fails_is_no_all_clear(probed):
    probed.save(".venv/bin/pyright-langserver", "#!/bin/sh\necho No node. >&2\n")
    done = run(probed, write("b.py", "broken"), write("c.py", "broken"))
    assert "not checked" in probed.result(0) and "No node." in probed.result(0)
    assert done.err.count("could not start") == 1
    assert b"No node." in probed.cli("doctor").out


@pytest.mark.parametrize("off", [{"lsp": False}, {"sandbox": "off"}])
def test_none_starts_if_they_are_off_or_there_is_no_sandbox(probed, off):
    probed.configure(**off)
    run(probed, write("b.py", "broken"))
    assert "Broken" not in probed.result(0)
    said = b"turned off" if "lsp" in off else b"the setting `lsp`"
    assert said in probed.cli("doctor").out


def test_doctor_tries_each_and_names_what_is_missing(probed):
    probed.save("main.go", "package main\n")
    lines = [line for line in probed.cli("doctor").out.decode().splitlines() if " lsp " in line]
    assert any(line.startswith("ok") and ".venv/bin/pyright-langserver" in line for line in lines)
    assert any("gopls" in line for line in lines)
