"""What libcurl would add, repeat or assume if it were let, and what it brings."""

import os
import resource
import ssl

import pytest

from tests.support.nginx import running
from tests.support.servers import HANG_UP, Answer, delayed, free_port
from tests.support.wire import raw, tunnel, until_hung_up
from watcher.model.codec import read_evidence
from watcher.model.run import Trigger
from watcher.transports.http.tls import system_authorities

USUAL = {"host", "user-agent", "accept", "accept-encoding"}


async def in_turn(project, target, *probes, between=lambda: None):
    named = [{"name": f"p{n}", "kind": "http", "target": "t"} | p for n, p in enumerate(probes)]
    config = project.write({"targets": {"t": target}, "probes": named}).load()
    async with project.runner() as runner:
        done = []
        for probe in config.probes.values():
            done.append(await runner.run(config, probe, Trigger.MANUAL))
            between()
        return done


def exchange_of(finished):
    return read_evidence(finished.evidence()).visits[0].exchanges[-1]


@pytest.mark.parametrize(
    ("step", "headers", "body"),
    [
        ({}, {}, b""),
        ({"method": "HEAD"}, {}, b""),
        ({"method": "DELETE"}, {}, b""),
        ({"method": "POST"}, {"content-length": "0"}, b""),
        ({"method": "PUT", "body": "a\0b"}, {"content-length": "3"}, b"a\0b"),
        ({"method": "GET", "body": "q"}, {"content-length": "1"}, b"q"),
        ({"method": "POST", "body": "x" * 2**21}, {"content-length": str(2**21)}, b"x" * 2**21),
        ({"headers": {"x-empty": ""}}, {"x-empty": ""}, b""),
    ],
    ids=range(8),
)
async def test_a_request_arrives_as_it_was_written(ask, server, step, headers, body):
    site = server(Answer(200, "a body"))
    assert (await ask(site.url, path="/a%2Fb/{c}/é?d=[1]", **step)).outcome == "pass"
    (seen,) = site.requests
    assert (seen.method, seen.body == body) == (step.get("method", "GET"), True)
    assert seen.target == "/a%2Fb/%7Bc%7D/%C3%A9?d=[1]"
    assert {k: v for k, v in seen.headers.items() if k not in USUAL} == headers


async def test_a_length_that_is_not_the_bodys_is_not_sent(ask, server):
    site = server(Answer())
    run = await ask(site.url, method="POST", body="abc", headers={"Content-Length": "2"})
    assert (run.reason, site.lines) == ("probe_error", [])


async def test_a_write_is_not_sent_again_without_its_expect_header(ask, server):
    site = server(Answer(417))
    run = await ask(site.url, method="POST", body="abc", headers={"Expect": "100-continue"})
    assert (run.outcome, site.lines) == ("fail", ["POST /"])


async def test_a_write_takes_no_connection_that_a_read_has_kept(project, server):
    site = server(lambda seen: HANG_UP if seen.method == "DELETE" else Answer())
    target = {"base_url": site.url, "reuse_connections": True}
    _, write = await in_turn(project, target, {"url": "/"}, {"url": "/", "method": "DELETE"})
    assert (write.run.reason, site.lines) == ("connection_lost", ["GET /", "DELETE /"])
    assert len({seen.socket for seen in site.requests}) == 2


async def test_a_read_lost_in_a_kept_tunnel_is_sent_once_more(project, server, authority):
    site = server(
        lambda _: HANG_UP if len(site.requests) == 2 else Answer(200, "site"),
        tls=authority.context(),
    )
    target = {"base_url": site.url, "reuse_connections": True, "proxy": server(tunnel).url}
    read = {"url": "/", "expect": {"text": "site"}}
    done = await in_turn(project, target | {"tls": authority.trusted}, read, read)
    assert ([each.run.reason for each in done], len(site.requests)) == ([None, None], 3)


async def test_the_environment_has_no_say_in_proxies(ask, server, monkeypatch):
    site, proxy = server(Answer()), server(Answer())
    for name in ("http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    await ask(site.url)
    assert (len(site.lines), len(proxy.lines)) == (1, 0)
    monkeypatch.setenv("no_proxy", "*")
    await ask(site.url, {"proxy": proxy.url})
    assert (len(site.lines), len(proxy.lines)) == (1, 1)


async def test_a_login_in_a_redirect_is_not_used(ask, server):
    other = server(Answer())
    await ask(server(Answer(302, "", {"location": other.url.replace("//", "//a:b@")})).url)
    assert set(other.requests[0].headers) == USUAL


@pytest.mark.parametrize("host", ["here.test", "HERE.test.", "bücher.test"])
async def test_only_the_watcher_looks_up_names(ask, server, host):
    assert (await ask(f"http://{host}:{server(Answer()).port}")).outcome == "pass"


async def test_an_upgrade_is_the_whole_reply(ask, server):
    def upgrade(seen):
        seen.socket.sendall(b"HTTP/1.1 101 OK\r\nupgrade: websocket\r\nconnection: upgrade\r\n\r\n")
        return until_hung_up(seen)

    asking = {"Upgrade": "websocket", "Connection": "upgrade"}
    run = await ask(server(upgrade).url, headers=asking, expect={"status": 101})
    assert run.outcome == "pass"


@pytest.mark.parametrize(
    ("head", "reason"), [(b"", None), (b"content-length: 9\r\n", "connection_lost")]
)
async def test_a_body_may_end_with_its_tls_connection(ask, server, authority, head, reason):
    site = server(raw(b"HTTP/1.0 200 OK\r\n%b\r\nall" % head), tls=authority.context())
    run = await ask(site.url, {"tls": authority.trusted}, expect={"text": "all"})
    assert run.reason == reason, run.summary


async def test_a_kept_connection_still_shows_its_certificate(project, server, authority):
    site = server(Answer(), tls=authority.context(days=3))
    target = {"base_url": site.url, "reuse_connections": True, "tls": authority.trusted}
    checks = ({"url": "/", "expect": {"tls_valid_for": days}} for days in ("2d", "2d", "4d"))
    done = await in_turn(project, target, *checks)
    assert [each.run.reason for each in done] == [None, None, "expectation_failed"]
    assert len({seen.socket for seen in site.requests}) == 1


async def test_a_replaced_ca_file_is_read_again(project, server, authority):
    site, ca = server(Answer(), tls=authority.context()), project.folder / "ca.pem"

    def replace():
        type(authority)(project.folder)
        os.utime(ca, (1, 1))

    target = {"base_url": site.url, "tls": authority.trusted}
    done = await in_turn(project, target, {"url": "/"}, {"url": "/"}, between=replace)
    assert [each.run.reason for each in done] == [None, "tls_failed"]


async def test_the_systems_cas_are_those_that_openssl_is_told_of(
    ask, server, authority, project, monkeypatch, request
):
    monkeypatch.setenv("SSL_CERT_FILE", str(project.folder / "ca.pem"))
    request.addfinalizer(system_authorities.cache_clear)
    system_authorities.cache_clear()
    assert (await ask(server(Answer(), tls=authority.context()).url)).outcome == "pass"


@pytest.mark.parametrize("file", ["ca.pem", "client.pem", "client.key"])
async def test_a_broken_tls_file_is_the_probes_fault(server, authority, project, file):
    site = server(Answer(), tls=authority.context(clients=ssl.CERT_OPTIONAL))
    target, spoil = {"base_url": site.url, "tls": authority.identified}, project.folder / file
    done = await in_turn(
        project, target, *[{"url": "/"}] * 2, between=lambda: spoil.write_text("x")
    )
    assert [each.run.reason for each in done] == [None, "probe_error"]


async def test_a_lack_of_sockets_is_the_probes_fault(project):
    limits, url = resource.getrlimit(resource.RLIMIT_NOFILE), f"http://127.0.0.1:{free_port()}"
    changes = iter([(3, limits[1]), limits])
    try:
        done = await in_turn(
            project,
            {"base_url": url},
            *[{"url": "/"}] * 2,
            between=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, next(changes)),
        )
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [each.run.reason for each in done] == ["connect_failed", "probe_error"]


async def test_time_is_told_by_phase(project, server, authority):
    site = server(delayed(0.2, Answer()), tls=authority.context("site.test"))
    target = {"base_url": f"https://site.test:{site.port}", "tls": authority.trusted}
    (finished,) = await in_turn(project, target, {"url": "/"})
    phases, exchange = finished.run.phases, exchange_of(finished)
    assert list(phases) == ["dns", "connect", "tls", "first_byte"]
    assert phases["first_byte"] == exchange.first_byte_seconds > 0.19
    assert sum(phases.values()) <= exchange.ended - exchange.began


@pytest.mark.parametrize(
    ("secure", "offered", "asked", "protocol"),
    [
        (False, "http2", True, "HTTP/2"),
        (True, "ssl http2", True, "HTTP/2"),
        (True, "ssl http2", False, None),
        (True, "ssl", True, None),
    ],
)
async def test_http2_with_real_nginx(project, authority, secure, offered, asked, protocol):
    authority.write_server(project.folder / "site.pem")
    port = free_port()
    block = f"""listen 127.0.0.1:{port} {offered}; return 200 $server_protocol;
        ssl_certificate {project.folder}/site.pem; ssl_certificate_key {project.folder}/site.pem;"""
    target = {"base_url": f"{'https' if secure else 'http'}://127.0.0.1:{port}", "http2": asked}
    with running(project.folder / "nginx", f"server {{ {block} }}", ("127.0.0.1", port)):
        step = {"url": "/", "method": "POST", "json": {"a": 1}}
        (finished,) = await in_turn(project, target | {"tls": authority.trusted}, step)
    exchange = exchange_of(finished)
    assert (finished.run.outcome, exchange.protocol) == ("pass", protocol)
    assert exchange.reply.text == ("HTTP/2.0" if protocol else "HTTP/1.1")
