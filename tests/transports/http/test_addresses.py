"""`addresses`: each server behind a name is read, and the one at fault is named."""

import asyncio
import random
import socket
from contextlib import ExitStack

import pytest

from tests.support.cms import THEIRS, cycle
from tests.support.nginx import nginx, running
from tests.support.proving import Bench
from tests.support.servers import Answer, free_port
from watcher.config.problems import ConfigError
from watcher.model.run import Trigger
from watcher.monitoring.state import ProbeState, after_run

EIGHT = [f"127.0.0.{number}" for number in range(2, 10)]
EDGE = """
  server {{
    listen {address}:{port} ssl;
    ssl_reject_handshake on;
  }}
  server {{
    listen {address}:{port} ssl;
    server_name files.test;
    ssl_certificate {pem};
    ssl_certificate_key {pem};
    if ($http_host != files.test:{port}) {{ return 421; }}
    location / {{ proxy_pass {origin}; }}
    {stale}
  }}
"""
STALE = """location /p{0}- {{ proxy_pass {1}; proxy_cache replies; proxy_cache_valid 200 1h; }}"""


@pytest.fixture
def behind(monkeypatch):
    """Call it with the addresses that every name under .test is to have."""
    usual, lookups = socket.getaddrinfo, []

    def have(addresses):
        def resolve(host, *arguments, **options):
            if not (host.decode() if isinstance(host, bytes) else host).endswith(".test"):
                return usual(host, *arguments, **options)
            lookups.append(host)
            shuffled = random.Random(len(lookups)).sample(addresses, len(addresses))
            return [each for one in shuffled for each in usual(one, *arguments, **options)]

        monkeypatch.setattr(socket, "getaddrinfo", resolve)
        return lookups

    return have


def on_files(number, **stale):
    file = f"/p{number}-{{{{ marker }}}}"
    steps = {
        "create": {"method": "PUT", "url": file, "body": "{{ marker }}"},
        "edge": {"target": "edge", "url": file, "addresses": "dns"},
        "delete": {"method": "DELETE", "url": file},
    }
    return {"name": f"p{number}", "kind": "cycle", "target": "origin", "steps": steps} | stale


async def test_the_stale_one_of_eight_real_servers_is_named_in_20_of_20_runs(
    project, authority, behind
):
    """Each is an nginx of its own, which takes only the right SNI and Host."""
    authority.write_server(pem := project.folder / "site.pem", "files.test")
    port, chosen = free_port(), random.Random(17).choices(EIGHT, k=20)
    behind(EIGHT)
    with nginx(project.folder / "store", ttl=1) as store, ExitStack() as servers:
        for address in EIGHT:
            own = [STALE.format(n, store.origin_url) for n, a in enumerate(chosen) if a == address]
            about = {"address": address, "port": port, "pem": pem, "origin": store.origin_url}
            block = EDGE.format(**about, stale="\n".join(own))
            servers.enter_context(running(project.folder / address, block, (address, port)))
        edge = {"base_url": f"https://files.test:{port}", "tls": authority.trusted}
        probes = [on_files(n, stale={"poll": "200ms", "watch": "1s"}) for n in range(21)]
        targets = {"origin": {"base_url": store.origin_url}, "edge": edge}
        config = project.write({"probes": probes, "targets": targets}).load()
        async with project.runner() as runner:
            started = (runner.run(config, each, Trigger.MANUAL) for each in config.probes.values())
            *runs, control = [each.run for each in await asyncio.gather(*started)]
        assert list(store.files.iterdir()) == []

    assert control.outcome == "pass", control.summary
    assert "at 8 addresses" in control.summary
    for run, address in zip(runs, chosen, strict=True):
        assert run.reasons == ["stale_read"], run.summary
        assert run.summary.startswith(f"edge at {address} still returned the object")
        assert f"stale at 1 of 8 addresses: {address}" in run.summary
        assert [w.address for w in run.windows if w.after == "delete"] == EIGHT
        assert [w.address for w in run.windows if w.stale_reads] == [address]
    readers = after_run(ProbeState(), runs[0]).readers
    assert {write: list(own) for write, own in readers.items()} == {
        "create": ["edge"],
        "delete": ["edge"],
    }


def places(*servers):
    return [f"127.0.0.1:{each.port}" for each in servers]


async def test_a_cycle_on_a_list_is_proven_and_replayed(project, cms, server):
    both = places(cms.server, server(cms))
    bench = Bench(project).set({"targets": cms.targets}, **cycle({"read": {"addresses": both}}))
    await bench.proven()
    assert {w.address for w in bench.last.windows if w.reader == "read"} == set(both)
    assert bench.set(stale={"allow": "1s"}).replay()["outcome"] == "pass"
    assert cms.things == THEIRS


async def test_a_dead_address_fails_the_cycle_and_not_its_clean_up(project, cms):
    dead = f"127.0.0.1:{free_port()}"
    probe = cycle({"read": {"addresses": [dead, *places(cms.server)]}})
    run = await project.run(probe, targets=cms.targets)
    assert (run.reasons, cms.things) == (["connect_failed"], THEIRS)
    assert run.summary.startswith(f"read at {dead}: could not connect")


async def test_a_flow_checks_each_and_goes_on_with_a_good_one(project, server):
    good, bad = server(Answer(200, {"v": 1})), server(Answer(500))
    first = {"url": "/", "addresses": places(bad, good), "capture": {"v": "$.v"}}
    steps = {"a": first | {"expect": {"json": {"$.v": 1}}}, "b": {"url": good.url + "/{{ v }}"}}
    bench = Bench(project).set({"targets": {"t": {"base_url": "http://site.invalid"}}}, target="t")
    run = await bench.set(kind="flow", steps=steps).run()
    assert run.summary == f"a at {places(bad)[0]}: status 500 (expected 2xx)"
    assert (good.lines, bad.requests[0].headers["host"]) == (["GET /", "GET /1"], "site.invalid")
    bad.script = good.script
    await bench.proven()
    assert bench.last.summary.endswith("at 2 addresses")


async def test_a_login_and_another_origin_are_not_pinned(ask, server):
    other = server(Answer())
    named = server(Answer(200, "", {"set-cookie": "session=abcdefgh"}))
    pinned = server(
        lambda seen: Answer(302, "", {"location": "/b" if seen.path == "/" else other.url})
    )
    target = {"auth": {"login": {"method": "POST", "url": "/login"}}}
    assert (await ask(named.url, target, addresses=places(pinned))).outcome == "pass"
    assert [each.lines for each in (named, pinned, other)] == [
        ["POST /login"],
        ["GET /", "GET /b"],
        ["GET /"],
    ]
    assert pinned.requests[0].headers["cookie"] == "session=abcdefgh"


async def test_a_lookup_that_fails_or_finds_too_many(ask, behind):
    assert (await ask("http://gone.invalid", addresses="dns")).reason == "dns_failed"
    lookups = behind([f"127.0.1.{number}" for number in range(65)])
    run = await ask("http://many.test", addresses="DNS")
    assert (run.reason, "the limit is 64" in run.summary, len(lookups)) == ("probe_error", True, 1)


@pytest.mark.parametrize(
    ("step", "target", "said"),
    [
        ({"addresses": "dns", "method": "POST"}, {}, "would send a write to each server"),
        ({"addresses": "dns"}, {"proxy": "http://p"}, "chooses the server"),
        ({"addresses": []}, {}, "must be dns"),
        ({"addresses": ["http://10.0.0.1"]}, {}, "is not an address"),
        ({"addresses": ["10.0.0.1:99999"]}, {}, "is not an address"),
    ],
)
async def test_what_is_refused(ask, step, target, said):
    with pytest.raises(ConfigError, match=said):
        await ask("http://a.test", target, **step)
