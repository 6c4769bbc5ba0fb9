"""Each way in which a request fails has its reason, its layer and how far it got."""

import socket

import pytest

from tests.support.servers import HANG_UP, Answer, delayed, free_port
from tests.support.wire import raw, until_hung_up

BEGUN = b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\nbegun"


def told(run):
    return run.reason, run.layer, run.reached


async def test_a_name_that_does_not_resolve(ask, server):
    port = server(Answer()).port
    assert told(await ask(f"http://here.test:{port}")) == (None, None, "answered")
    assert told(await ask(f"http://gone.invalid:{port}")) == ("dns_failed", "network", "not_sent")


async def test_a_closed_port(ask):
    run = await ask(f"http://127.0.0.1:{free_port()}")
    assert told(run) == ("connect_failed", "network", "not_sent")
    assert "refused" in run.summary


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (Answer(204), (None, None, "answered")),
        (Answer(401), ("auth_rejected", "access", "answered")),
        (Answer(403), ("auth_rejected", "access", "answered")),
        (Answer(402), ("quota_exhausted", "quota", "answered")),
        (Answer(429), ("rate_limited", "quota", "answered")),
        (Answer(503), ("server_error", "service", "answered")),
        (Answer(404), ("unexpected_status", "unknown", "answered")),
        (Answer(999), ("unexpected_status", "unknown", "answered")),
        (lambda _: HANG_UP, ("connection_lost", "network", "sent")),
        (raw(BEGUN), ("connection_lost", "network", "answered")),
        (raw(b"SSH-2.0-OpenSSH\r\n\r\n"), ("unclassified", "unknown", "sent")),
    ],
)
async def test_a_write_is_sent_once_whatever_comes_back(ask, server, script, expected):
    site = server(script)
    assert told(await ask(site.url, method="POST")) == expected
    assert site.lines == ["POST /"]


async def test_silence_is_a_timeout(ask, server, steady):
    run = await ask(server(until_hung_up).url, timeout="1s")
    assert told(run) == ("timeout", "service", "sent")


async def test_a_handshake_that_never_ends(ask, authority, steady):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        run = await ask(url, {"tls": authority.trusted}, timeout="1s")
    assert told(run) == ("tls_failed", "network", "not_sent")


async def test_a_late_reply_is_too_slow(ask, server, steady):
    site = server(delayed(0.05, Answer()))
    late = await ask(site.url, expect={"within": "10ms"})
    assert told(late) == ("too_slow", "service", "answered")
    assert told(await ask(site.url, expect={"within": "1m"})) == (None, None, "verified")


async def test_a_request_that_cannot_be_built_is_the_probes_fault(ask, server):
    site = server(Answer(200, {"v": "a\r\nx-more: 1"}))
    steps = {"a": {"url": "/", "capture": {"v": "$.v"}}}
    run = await ask(site.url, steps=steps | {"b": {"url": "/", "headers": {"x": "{{ v }}"}}})
    assert (run.reason, run.layer, len(site.requests)) == ("probe_error", "probe", 1)
