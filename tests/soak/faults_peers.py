"""Targets that hang, and clients of the daemon that never finish."""

import resource
import select
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.faults import all_pass_again, assert_no_bug, http, missed, rows, tell
from tests.support.programs import eventually
from tests.support.servers import Answer

UP = [f"up-{n}" for n in range(20)]


@pytest.fixture
def sockets():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(before[0], 4096), before[1]))
    with ExitStack() as opened:
        yield opened.enter_context
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def descriptors(served):
    return len(list(Path(f"/proc/{served.process.pid}/fd").iterdir()))


def test_a_thousand_targets_that_hang_hold_up_no_healthy_one(project, server, sockets):
    site = server(Answer())
    silent = [sockets(socket.create_server(("127.0.0.1", 0))) for _ in range(1000)]
    probes = [http(name, f"{site.url}/{name}", every="3s", timeout="2s") for name in UP]
    probes += [
        http(f"hangs-{n}", f"http://127.0.0.1:{each.getsockname()[1]}", every="25s", timeout="20s")
        for n, each in enumerate(silent)
    ]
    config = project.write({"probes": probes}).load()
    with project.serve() as served:
        began, most = time.time(), 0
        while time.time() < began + 50:
            most = max(most, descriptors(served))
            time.sleep(1)
        lost = rows(project, "SELECT probe, cause FROM misses WHERE probe LIKE 'up-%'")
        memory = round(served.metric("process_resident_memory_bytes") / 1e6)
    late = sorted(
        seen.at - config.probes[seen.path[1:]].schedule.latest(seen.at)
        for seen in site.requests
        if seen.at > began + 22  # first runs are off the schedule
    )
    opened = [name for (name,) in rows(project, "SELECT probe FROM incidents")]
    tell(
        "1,000 hanging targets",
        incidents=len(opened),
        healthy_requests=len(site.requests),
        healthy_slots_missed=len(lost),
        their_lateness_s=late and f"median {late[len(late) // 2]:.3f}, most {late[-1]:.3f}",
        most_descriptors=most,
        memory_MB=memory,
    )
    assert sorted(opened) == sorted(f"hangs-{n}" for n in range(1000))
    assert lost == []
    assert_no_bug(project)


@pytest.mark.timeout(400)
def test_clients_that_never_finish_take_nothing_from_probes_or_pings(project, server, sockets):
    site = server(Answer())
    probes = [http(name, site.url, every="2s") for name in UP]
    wide = {"paused": True, "labels": {"note": "x" * 5000}}  # more than a socket's buffers hold
    probes += [http(f"wide-{n}", site.url, **wide) for n in range(1200)]
    probes += [{"name": "job", "kind": "heartbeat", "grace": "1h"}]
    project.write({"probes": probes})
    with project.serve() as served:
        address = ("127.0.0.1", int(served.url.rpartition(":")[2]))

        def client(sends):
            connection = sockets(socket.create_connection(address, 10))
            with suppress(ConnectionError):
                connection.sendall(sends)
            return connection

        all_pass_again(served, UP)
        usual = descriptors(served)
        scrape = b"GET /metrics HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n"
        deaf, slow = [client(scrape) for _ in range(5)], client(scrape)
        select.select(deaf[-1:], [], [], 30)
        halves = [b"", b"GET /met", b"POST /-/reload HTTP/1.1\r\nhost: localhost\r\nx: "]
        for n in range(1500):
            client(halves[n % 3])
        began, most, received = time.monotonic(), 0, b""
        while time.monotonic() < began + 40:
            most = max(most, descriptors(served))
            received += slow.recv(65536)
            assert served.http.get("/ping/job").status_code == 200
            time.sleep(0.5)
        while more := slow.recv(1 << 20):
            received += more
        tell("idle and slow clients", usual_descriptors=usual, most=most, missed=missed(served))
        assert b"process_open_fds" in received[-2000:], "a slow scraper was cut off"
        eventually(lambda: descriptors(served) < usual + 4, 60)
        tell("all were closed", after_s=round(time.monotonic() - began))
        assert most < usual + 600
        all_pass_again(served, UP)
    assert rows(project, "SELECT probe FROM incidents") == []
    assert_no_bug(project)
