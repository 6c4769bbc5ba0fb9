"""Clients of the daemon that never finish a request."""

import asyncio
from contextlib import AsyncExitStack

import pytest
from starlette.responses import PlainTextResponse

from watcher.web import server

WHOLE = b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n"


@pytest.fixture
async def client():
    """Call it with what to send. Its server answers once `client.answer` is set."""

    async def app(scope, receive, send):
        connect.asked.set()
        await connect.answer.wait()
        await PlainTextResponse("ok")(scope, receive, send)

    async def connect(sends):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        opened.callback(writer.close)
        writer.write(sends)
        return reader

    connect.asked, connect.answer = asyncio.Event(), asyncio.Event()
    with server.listen("127.0.0.1", 0) as listener:
        async with server.serving(app, listener), AsyncExitStack() as opened:
            yield connect


async def test_half_a_request_is_dropped_and_a_whole_one_may_take_its_time(client, monkeypatch):
    whole = await client(WHOLE)
    await client.asked.wait()
    monkeypatch.setattr(server, "PATIENCE", 0.05)
    no_body = b"POST / HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n"
    for half in [await client(sends) for sends in (b"", WHOLE[:20], no_body)]:
        assert await half.read() == b""
    client.answer.set()
    assert (await whole.read()).endswith(b"ok")


async def test_when_too_many_wait_the_oldest_makes_room(client, monkeypatch):
    monkeypatch.setattr(server, "MOST_WAITING", 2)
    monkeypatch.setattr(server, "PATIENCE", 3600)
    client.answer.set()
    oldest, _, newest = [await client(sends) for sends in (b"", b"", WHOLE)]
    assert await oldest.read() == b""
    assert b"200" in await newest.readline()
