"""Hosts with several addresses, and requests that are cut short, on the daemon's own loop."""

import gc
import socket
from contextlib import ExitStack

import pytest
import uvloop

from tests.support.servers import Answer
from watcher.model.run import Trigger


@pytest.fixture
def silent():
    """The port of a server that never answers; with `full`, it takes no connection either."""
    with ExitStack() as opened:

        def port(*, full=False, at=("127.0.0.1", 0)):
            listener = socket.create_server(at, backlog=0 if full else 50)
            address = opened.enter_context(listener).getsockname()
            if full:
                opened.enter_context(socket.create_connection(address))
            return address[1]

        yield port


@pytest.mark.parametrize("dead", ["refuses", "is silent"])
def test_a_dead_address_beside_live_ones_costs_nothing(project, server, silent, monkeypatch, dead):
    site = server(Answer())
    if dead == "is silent":
        silent(full=True, at=("127.0.0.2", site.port))

    async def look_up(_):
        return ["127.0.0.2", "127.0.0.1"]

    monkeypatch.setattr("watcher.transports.http.exchange.look_up", look_up)
    run = uvloop.run(project.run({"url": f"http://several.test:{site.port}/", "method": "POST"}))
    assert (run.outcome, site.lines) == ("pass", ["POST /"])


@pytest.mark.parametrize(("scheme", "full"), [("http", True), ("https", False), ("http", False)])
def test_requests_cut_short_leave_no_socket_and_disturb_no_other(
    project, server, silent, steady, scheme, full
):
    cut = {"name": "cut", "url": f"{scheme}://127.0.0.1:{silent(full=full)}", "timeout": "20ms"}
    probes = [
        {"kind": "http"} | each for each in (cut, {"name": "up", "url": server(Answer()).url})
    ]
    config = project.write({"probes": probes}).load()

    async def in_turn():
        async with project.runner() as runner:
            return [
                (await runner.run(config, probe, Trigger.MANUAL)).run.outcome
                for probe in [*config.probes.values()] * 3
            ]

    assert uvloop.run(in_turn()) == ["fail", "pass"] * 3
    gc.collect()  # a socket that was left open warns, which is an error
