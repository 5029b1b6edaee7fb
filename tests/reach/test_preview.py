"""A job's server is open to the user, and its files follow the view."""

import asyncio
import json
import socket
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from kit import needs
from kit.model import Call
from kit.servers import free_port
from kit.world import bash, edit, write


def job(line):
    return bash(line, run_in_background=True)


def server(port, before="true"):
    return job(f"{before}; {sys.executable} -m http.server {port} -b 127.0.0.1")


def load(url):
    try:
        return urllib.request.urlopen(url, timeout=20).read().decode()
    except urllib.error.HTTPError:
        return None


async def shows(url, text):
    async with asyncio.timeout(20):
        while await asyncio.to_thread(load, url) != text:
            await asyncio.sleep(0.02)


async def serving(agent, *first, before="true"):
    await agent.run(*first, server(free_port(), before), "Done.")
    return (await agent.event("job_listening")).url


async def stop(agent):
    """Returns what is staged afterwards."""
    await agent.session.stop_job("1")
    stage = (await agent.session.edits.view()).stage
    return {change.path.name: change.new and change.new.data.decode() for change in stage}


async def test_the_user_and_the_model_get_the_address_until_it_ends(agent, world):
    url = await serving(agent, write("a.txt", "staged"))
    await shows(f"{url}/a.txt", "staged")
    assert [each.url for each in (await agent.session.read_state()).previews] == [url]
    await agent.run("Done.", chat=agent.session.id)
    assert url in world.model.requests[-1].text
    await stop(agent)
    assert not agent.session.log.state.previews
    with pytest.raises(urllib.error.URLError):
        await asyncio.to_thread(load, url)


@pytest.mark.parametrize("backend", ["overlay"], indirect=True)
async def test_a_port_that_the_user_has_gets_another_number(agent):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        await agent.run(write("a.txt", "staged"), server(taken.getsockname()[1]), "Done.")
        await shows(f"{(await agent.event('job_listening')).url}/a.txt", "staged")


async def test_edits_discards_typing_and_saves_reach_it_and_none_is_staged_again(agent, world):
    for name in ("a.txt", "gone.txt", "typed.txt", "deep/saved.txt"):
        world.save(name, "old")
    url = await serving(agent, edit("a.txt", "old", "one"))
    later = [edit("a.txt", "one", "two"), write("new/b.txt", "new"), bash("rm gone.txt")]
    await agent.run(*later, "Done.", chat=agent.session.id)
    for name, text in {"a.txt": "two", "new/b.txt": "new", "gone.txt": None}.items():
        await shows(f"{url}/{name}", text)

    await agent.session.discard()
    for name, text in {"a.txt": "old", "new/": None, "gone.txt": "old"}.items():
        await shows(f"{url}/{name}", text)

    agent.engine.buffers.set((world.root / "typed.txt").as_uri(), "typing", 1)
    await shows(f"{url}/typed.txt", "typing")
    await shows(f"{url}/deep/saved.txt", "old")
    world.save("deep/saved.tmp", "saved").rename(world.root / "deep/saved.txt")
    await shows(f"{url}/deep/saved.txt", "saved")
    (world.root / "deep/saved.txt").unlink()
    await shows(f"{url}/deep/saved.txt", None)

    assert await stop(agent) == {}
    assert world.text("typed.txt") == "old"


async def test_what_the_job_wrote_is_kept_and_merged(agent, world):
    world.save("a.txt", "one\n\n\n\ntwo\n")
    url = await serving(agent, before="echo three >> a.txt")
    await agent.run(edit("a.txt", "one", "ONE"), write("b", "b"), "Done.", chat=agent.session.id)
    await shows(f"{url}/b", "b")
    assert await stop(agent) == {"a.txt": "ONE\n\n\n\ntwo\nthree\n", "b": "b"}


async def test_a_job_that_writes_from_an_older_text_undoes_no_edit(agent, world):
    world.save("a.txt", "one\n\n\n\ntwo\n")
    wait = "echo read; until grep -q ONE a.txt; do sleep 0.02; done"
    slow = job(f'old=$(cat a.txt); {wait}; echo "${{old/two/TWO}}" > a.txt')
    started, ended = Call("Job", timeout=20_000), Call("Job", action="wait")
    await agent.run(slow, started, edit("a.txt", "one", "ONE"), ended, "Done.")
    assert await stop(agent) == {"a.txt": "ONE\n\n\n\nTWO\n"}


async def test_a_command_that_became_a_job_follows_the_view_too(agent, monkeypatch):
    monkeypatch.setattr("tandem_tools.bash.DEFAULT_TIMEOUT", 500)
    serve = bash(f"{sys.executable} -m http.server {free_port()} -b 127.0.0.1")
    await agent.run(serve, write("a.txt", "later"), "Done.")
    await shows(f"{(await agent.event('job_listening')).url}/a.txt", "later")


async def test_nothing_is_written_through_a_link_and_no_secret_is_passed_on(agent, world):
    (outside := world.home / "outside").mkdir()
    world.save(".env", "A=old")
    url = await serving(agent, before=f"ln -s {outside} sub")
    agent.engine.buffers.set((world.root / ".env").as_uri(), "A=typed", 1)
    await agent.run(write("sub/a", "a"), write("z", "z"), "Done.", chat=agent.session.id)
    await shows(f"{url}/z", "z")
    assert not list(outside.iterdir())
    assert "typed" not in await asyncio.to_thread(load, f"{url}/.env")


BROWSER = """
const [driver, executablePath, url] = process.argv.slice(1);
const args = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"];
require(driver).chromium.launch({ executablePath, args }).then(async (browser) => {
  const page = await browser.newPage();
  const connected = page.waitForEvent("console", (line) => line.text().includes("connected"));
  await page.goto(url);
  await connected;
  await page.evaluate(() => (window.isSamePage = true));
  for (const word of ["staged", "tweaked", "old"]) {
    await page.waitForFunction((word) => document.body.innerText === word, word);
    console.log(word, await page.evaluate(() => window.isSamePage));
  }
  await browser.close();
});
"""


async def test_vite_reloads_an_edit_and_a_discard_in_the_users_browser(agent, world):
    vite = Path(needs.program("vite")).resolve()
    packages = next(folder for folder in vite.parents if folder.name == "node_modules")
    world.configure(sandbox_read=[str(packages)])
    world.save("package.json", json.dumps({"type": "module"}))
    world.save(".gitignore", "node_modules\n")
    world.save("index.html", '<body><script type="module" src="/main.js"></script></body>')
    world.save("main.js", 'document.body.innerText = "old";\nimport.meta.hot.accept();\n')
    start = job(f"node {vite} --port {free_port()}")
    await agent.run(edit("main.js", "old", "staged"), start, Call("Job", timeout=30_000), "Done.")
    url = (await agent.event("job_listening")).url
    arguments = str(packages / "playwright-core"), needs.program("chromium"), url
    browser = await asyncio.create_subprocess_exec(
        "node", "-e", BROWSER, *arguments, stdout=asyncio.subprocess.PIPE
    )
    try:
        assert await browser.stdout.readline() == b"staged true\n"
        await agent.run(edit("main.js", "staged", "tweaked"), "Done.", chat=agent.session.id)
        assert await browser.stdout.readline() == b"tweaked true\n"
        await agent.session.discard()
        assert await browser.stdout.readline() == b"old true\n"
    finally:
        await browser.wait()


async def test_a_save_before_it_became_a_job_reaches_it(agent, world, monkeypatch):
    monkeypatch.setattr("tandem_tools.bash.DEFAULT_TIMEOUT", 3_000)
    world.save("a.txt", "old")
    await agent.start(bash(f"{sys.executable} -m http.server {free_port()} -b 127.0.0.1"))
    await agent.event("tool_started")
    await asyncio.sleep(2)
    world.save("a.txt", "saved")
    await shows(f"{(await agent.event('job_listening')).url}/a.txt", "saved")


async def test_what_the_job_wrote_is_merged_after_an_apply_too(agent, world):
    world.save("a.txt", "one\n\n\n\ntwo\n")
    url = await serving(agent, before="echo three >> a.txt")
    await agent.run(edit("a.txt", "one", "ONE"), write("b", "b"), "Done.", chat=agent.session.id)
    await shows(f"{url}/b", "b")
    await agent.session.apply()
    assert await stop(agent) == {"a.txt": "ONE\n\n\n\ntwo\nthree\n"}


async def test_a_job_that_writes_from_an_older_text_undoes_no_save(agent, world):
    world.save("a.txt", "one\n\n\n\ntwo\n")
    wait = "until [ -e go ]; do sleep 0.02; done"
    slow = job(f'old=$(cat a.txt); echo read; {wait}; echo "${{old/two/TWO}}" > a.txt')
    await agent.run(slow, Call("Job", timeout=20_000), "Done.")
    for name, text in {"a.txt": "ONE\n\n\n\ntwo\n", "go": ""}.items():
        await asyncio.sleep(1)
        world.save(name, text)
    await agent.event("job_ended")
    assert (await agent.session.text_in_view(world.root / "a.txt")).startswith("ONE")
