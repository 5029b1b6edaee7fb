"""`connect(…)`: one port of the user's machine, and named hosts through the proxy."""

import asyncio
import base64
import sys

import pytest

from kit.model import Call
from kit.servers import file_server, free_port
from kit.world import bash, write
from tandem.app import channel


def get(url, *options, **more):
    return bash(" ".join(["curl -sSL -m 20", *options, url]), **more)


def allow(world, *rules, **others):
    world.configure(permissions={"allow": list(rules), **others})


async def test_a_rule_opens_one_port_under_each_of_its_names(agent, world, site, tmp_path):
    allow(world, f"connect(localhost:{site.port})")
    with file_server(tmp_path / "other") as other:
        hosts = ["localhost", "127.0.0.1"]
        calls = [get(f"http://{host}:{site.port}/page") for host in hosts]
        await agent.run(calls, get(f"http://localhost:{other.port}/"), "Done.")
    assert world.result(0).count("the page") == 2
    assert not other.seen
    assert 'connect: ["localhost:PORT"]' in world.result(1)


async def test_allow_once_ends_with_the_command(agent, world, site, answering):
    asked, url = answering("Allow once"), f"http://localhost:{site.port}/page"
    await agent.run(get(url, connect=[f"127.0.0.1:{site.port}"]), get(url, "-i"), "Done.")
    assert len(asked) == 1
    assert "the page" in world.result(0)
    assert "the page" not in world.result(1)


async def test_an_index_of_the_users_is_asked_for_when_used(agent, world, site, answering):
    asked, url = answering("Allow once"), f"http://localhost:{site.port}/page"
    (world.home / ".npmrc").write_text(f"registry={url}\n")
    await agent.run(bash("true"), get(url), "Done.")
    assert len(asked) == 1
    assert "the page" in world.result(1)


async def test_a_closed_port_is_named(agent, world):
    allow(world, f"connect(localhost:{(port := free_port())})")
    await agent.run(get(f"http://localhost:{port}"), "Done.")
    assert f"Nothing listens on the user's localhost:{port}" in world.result(0)


async def test_verify_has_the_rules_too(agent, world, site):
    allow(world, f"connect(localhost:{site.port})")
    verify = {"verify": f"curl -sf localhost:{site.port}/page"}
    assert (await agent.run(write("a", "a"), "Done.", settings=verify)).verified


@pytest.mark.parametrize("mode", ["read", "plan"])
async def test_rules_are_not_in_force_where_the_mode_only_reads(agent, world, internet, mode):
    allow(world, f"connect(localhost:{internet.port})", "connect(a.test)")
    calls = [get(f"http://localhost:{internet.port}/page"), get("http://a.test/page")]
    await agent.run(calls, "Done.", settings={"mode": mode})
    assert not internet.seen


async def test_an_untrusted_project_grants_nothing(agent, world, site):
    rule = f"connect(localhost:{site.port})"
    world.save(".tandem/config.toml", f'[permissions]\nallow = ["{rule}"]\n')
    await agent.run(get(f"http://localhost:{site.port}/page"), "Done.")
    assert not site.seen


async def test_a_host_is_asked_for_while_it_waits_and_only_once(agent, world, internet, answering):
    asked = answering("Always allow", after=2.5)
    twice = bash("curl -s http://a.test/page & curl -sp http://a.test/page; wait", timeout=2000)
    await agent.run(twice, "Done.")
    await agent.run(get("http://a.test/page"), "Done.")
    assert [each.detail.partition(" for ")[0] for each in asked] == ["connect to a.test"]
    assert world.result(0).count("the page") == 2
    assert "the page" in world.result(2)
    login = f"Basic {base64.b64encode(b'me:pa@ss').decode()}"
    assert internet.seen[-1][1]["Proxy-Authorization"] == login


async def test_with_nobody_to_ask_the_result_names_the_rule(agent, world, internet):
    await agent.run(bash("curl -s https://a.test/page | tail -0"), "Done.")
    assert "connect(a.test)" in world.result(0)
    assert not internet.seen


async def test_a_grant_reaches_no_other_host(agent, world, internet, names):
    allow(world, "connect(a.test)", "connect(*.b.test)", deny=["net(no.b.test)"])
    internet.redirects["/away"] = "http://c.test/page"
    names["inner.b.test"] = "127.0.0.1"
    refused = ["a.test/away", "a.test:81/page", "b.test/page", "inner.b.test/page", "no.b.test"]
    allowed = get("http://x.b.test/page", "-H 'Host: c.test'")
    await agent.run([get(f"http://{url}") for url in refused], allowed, "Done.")
    seen = [(url, headers["Host"]) for url, headers in internet.seen]
    assert seen == [("http://a.test/away", "a.test"), ("http://x.b.test/page", "x.b.test")]
    for rule in ("c.test", "a.test:81", "b.test", "localhost:80"):
        assert f"connect({rule})" in world.result(0)


async def test_a_private_name_works_once_its_address_is_allowed(agent, world, site, names):
    names["index.test"] = "127.0.0.1"
    allow(world, f"connect(index.test:{site.port})", f"connect(localhost:{site.port})")
    url = f"http://index.test:{site.port}/page"
    upload = bash(f"head -c 3000000 /dev/zero | curl -s --data-binary @- {url}")
    await agent.run([get(url), upload], "Done.")
    assert "the page" in world.result(0)
    assert "got 3000000 bytes" in world.result(0)


async def test_the_proxy_serves_only_its_command(agent, world, internet):
    allow(world, "connect(a.test)")
    await agent.run(get("http://a.test/page", '-i -x "${http_proxy##*@}"'), "Done.")
    assert "407" in world.result(0)
    assert not internet.seen


async def test_no_grant_opens_the_channel_between_processes(agent, world, answering):
    def to_the_channel(request):
        [port] = channel.ports(world.state / channel.FOLDER)
        return get(f"http://localhost:{port}", connect=[f"localhost:{port}"])

    answering("Allow once")
    await agent.run(to_the_channel, "Done.")
    assert "for Tandem alone" in world.result(0)


async def test_a_rewind_names_the_connections_that_were_made(agent, world, site):
    allow(world, f"connect(localhost:{site.port})")
    await agent.run(bash("true"), get(f"http://localhost:{site.port}/page"), "Done.")
    [what] = (await agent.session.rewind(1)).not_undone
    assert what.endswith(f"connected to localhost:{site.port}")


async def test_a_new_deny_rule_holds_for_a_job(agent, world, site):
    allow(world, rule := f"connect(localhost:{site.port})")
    line = f"while curl -s localhost:{site.port}/page; do sleep 0.05; done"
    await agent.run(bash(line, run_in_background=True), Call("Job", timeout=20_000), "Done.")
    allow(world, rule, deny=[rule])
    await agent.run(Call("Job", action="wait"), "Done.", chat=agent.session.id)
    assert site.seen
    assert "matches the deny rule" in world.model.requests[-1].text


@pytest.mark.parametrize("is_named", [False, True])
async def test_a_job_loses_a_port_with_the_rule_that_allowed_it(agent, world, site, is_named):
    allow(world, f"connect({(target := f'localhost:{site.port}')})")
    line = f"while curl -s {target}/page; do sleep 0.05; done"
    job = bash(line, run_in_background=True, connect=[target] if is_named else [])
    await agent.run(job, Call("Job", timeout=20_000), "Done.")
    allow(world)
    await agent.run(Call("Job", action="wait", timeout=20_000), "Done.", chat=agent.session.id)
    told = world.model.requests[-1].text
    assert site.seen and "has ended" in told
    # Its next connection is refused, unless one was open just then.
    assert f"connect to {target}" in told or f"No rule allows {target}" in told


@pytest.mark.parametrize("setting", ["DB=pg://me:pw@localhost:{}/shop", "export DB_PORT='{}'"])
@pytest.mark.parametrize("choice", ["Allow once", "Deny"])
async def test_a_port_that_a_secret_names_is_asked_for_when_used(
    agent, world, site, answering, setting, choice
):
    world.save(".env", setting.format(site.port))
    allow(world, "use(.env)")
    asked = answering(choice)
    await agent.run(bash("cat .env"), get(f"http://localhost:{site.port}/page"), "Done.")
    assert [f"localhost:{site.port}" in each.message for each in asked] == [True]
    assert bool(site.seen) == ("the page" in world.result(1)) == (choice != "Deny")


async def test_a_named_port_that_the_user_does_not_serve_is_the_chats_own(agent, world):
    world.save(".env", f"REDIS_URL=redis://localhost:{(port := free_port())}")
    allow(world, "use(.env)")
    serve = f"{sys.executable} -m http.server {port} -b 127.0.0.1"
    fetch = f"curl -s --retry 9 --retry-connrefused localhost:{port}"
    await agent.run(bash(f"{serve} & {fetch}"), "Done.")
    assert "Directory listing" in world.result(0)


@pytest.mark.parametrize("change", ["denied", "withdrawn"])
async def test_a_change_of_rules_ends_a_jobs_open_connection(agent, world, change):
    ended = asyncio.Event()

    async def serve(reader, writer):
        writer.write(b"hello\n")
        await reader.read()
        writer.close()
        ended.set()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        allow(world, rule := f"connect(localhost:{port})")
        line = f"exec 3<>/dev/tcp/127.0.0.1/{port}; head -1 <&3; while sleep .05; do echo >&3; done"
        await agent.run(bash(line, run_in_background=True), Call("Job", timeout=20_000), "Done.")
        assert "hello" in world.result(1) and not ended.is_set()
        rules = [rule] if change == "denied" else []
        allow(world, *rules, deny=rules)
        await agent.run("Done.", chat=agent.session.id)
        await asyncio.wait_for(ended.wait(), 20)


@pytest.mark.parametrize("target", ["localhost", "https://a.test", "a.test:0", "a.*.test"])
async def test_a_malformed_target_is_refused(agent, world, target):
    await agent.run(bash("echo ran-$((6*7))", connect=[target]), "Done.")
    assert "connect" in world.result(0)
    assert "ran-42" not in world.result(0)
