"""A healthy probe, /metrics, a page and SIGTERM beside each heavy input, on the real daemon.

Each trial waits until its load is under way, and then breaks a target and times the page. The first
has no load, and shows the usual times.
"""

import json
import re
import socket
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support import heavy
from tests.support.faults import assert_no_bug, http, rows, tell
from tests.support.programs import eventually
from tests.support.servers import HANG_UP, Answer

LATENESS, SCRAPE, PAGE, STOP = 0.5, 0.5, 5.0, 4.0
"""The most seconds that each may take. A page usually takes two to four, and a stop gives a check
two to end."""
WATCHED_FOR = 8.0
ASK = {"kind": "generation", "api": "openai-chat", "model": "m", "prompt": "?", "stream": True}
LOG = {"kind": "log", "from": "start", "forbid": {"$.status": {"min": 500}}}


@dataclass
class Load:
    probes: list = field(default_factory=list)
    reason: str | None = None
    """That of each probe's first verdict, which is None for a pass."""
    targets: dict = field(default_factory=dict)
    ends: bool = True
    """False for work that is to be still under way at SIGTERM."""


def checked(server, body, expect, reason=None, **more):
    site = server(Answer(200, body))
    return Load([{"kind": "http", "url": site.url, "expect": expect} | more], reason)


def nothing(project, server):
    return Load()


def unique_items(project, server):
    return checked(server, [{"a": n} for n in range(10_000)], {"schema": {"uniqueItems": True}})


def pattern_properties(project, server):
    schema = {"patternProperties": {"^([a-z]+_?)+$": {"type": "string"}}}
    return checked(server, {"a" * 46 + "!": 1}, {"schema": schema})


def jsonpath_match(project, server):
    expect = {"json": {heavy.BACKTRACKING_PATH: {"exists": False}}}
    return checked(server, [heavy.LETTERS], expect, "probe_error")


def forking_refs(project, server):
    return checked(server, {"a": 1}, {"schema": heavy.FORKING_SCHEMA}, "probe_error")


def endless_until(project, server):
    until = {"json": {heavy.NESTED_FILTERS: {"exists": False}}}
    steps = {"wait": {"url": server(Answer(200, [0] * 20)).url, "until": until}}
    return Load([{"kind": "flow", "steps": steps}], ends=False)


def six_backlogs(project, server):
    (project.folder / "log.jsonl").write_text('{"status": 200, "path": "/"}\n' * 4_000_000)
    return Load([LOG | {"file": "log.jsonl", "timeout": "5m"}] * 6, ends=False)


def streams(server, count, size):
    site = server(Answer(200, heavy.chat_stream(size // 9), {"content-type": "text/event-stream"}))
    return Load([ASK | {"base_url": site.url}] * count)


def six_streams(project, server):
    return streams(server, 6, 5_000_000)


def tiny_events(project, server):
    return streams(server, 1, 9_900_000)


def tiny_chunks(project, server):
    def script(seen):
        head = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
        seen.socket.sendall(head + b"9\r\ndata:{}\n\n\r\n" * 1_000_000 + b"0\r\n\r\n")
        seen.socket.shutdown(socket.SHUT_WR)
        return HANG_UP

    return Load([{"kind": "http", "url": server(script).url, "timeout": "2m"}], ends=False)


def mcp_events(project, server):
    site = server(Answer(200, b": x\n\n" * 1_900_000, {"content-type": "text/event-stream"}))
    targets = {"agent": {"mcp": {"url": site.url}}}
    return Load([{"kind": "tools", "target": "agent"}], ends=False, targets=targets)


def wide_path(project, server):
    body = b"[" + b",".join([b'{"a":1}'] * 1_200_000) + b"]"
    return checked(server, body, {"json": {"$[*].a": 1}})


def long_selftest(project, server):
    site = server(Answer(200, {"ok": True, "items": list(range(20))}))
    expect = {"json": {"$.ok": True, "$.items[*]": {"min": 0}}, "text": {"contains": "ok"}}
    steps = {f"s{n}": {"url": f"{site.url}/{n}", "expect": expect} for n in range(1000)}
    return Load([{"kind": "flow", "steps": steps, "every": "1h", "timeout": "1s"}])


def megabytes(pids):
    """What they hold together, with each shared page counted once."""
    total = 0
    for pid in pids:
        try:
            found = re.search(r"^Pss:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
        except OSError:
            continue
        total += int(found[1]) if found else 0
    return total * 1024 // 10**6


class Watch:
    """Scrapes the daemon while it waits."""

    def __init__(self, served):
        self.served, self.scrapes, self.peak, self.family = served, [], 0, set()

    def until(self, condition, seconds):
        def scraped():
            began, pid = time.monotonic(), self.served.process.pid
            assert self.served.http.get("/metrics").status_code == 200
            self.scrapes.append(time.monotonic() - began)
            self.family.update(children := heavy.descendants(pid))
            self.peak = max(self.peak, megabytes([pid, *children]))
            time.sleep(0.05)
            return condition()

        return eventually(scraped, seconds)


LOADS = [nothing, unique_items, pattern_properties, jsonpath_match, forking_refs, endless_until]
LOADS += [six_backlogs, six_streams, tiny_events, tiny_chunks, mcp_events, wide_path, long_selftest]


@pytest.mark.parametrize("make", LOADS)
def test_a_neighbour_a_scrape_a_page_and_a_stop_keep_their_times(project, server, make):
    load, broken = make(project, server), []
    healthy, pager = server(Answer()), server(Answer())
    failing = server(lambda _: Answer(500 if broken else 200))
    quick = {"every": "1s", "timeout": "900ms", "alert_after": 1}
    probes = [http("neighbour", healthy.url, **quick), http("breaks", failing.url, **quick)]
    names = [f"load-{n}" for n in range(len(load.probes))]
    # The load pages no one, so that the page which is timed waits in no digest.
    usual = {"every": "5s", "severity": "info"}
    probes += [usual | each | {"name": n} for n, each in zip(names, load.probes, strict=True)]
    notify = [{"url": f"json://127.0.0.1:{pager.port}/", "severity": "critical"}]
    config = project.write({"probes": probes, "notify": notify, "targets": load.targets}).load()

    def first_runs():
        query = "SELECT probe, record FROM runs WHERE probe LIKE 'load-%' ORDER BY id DESC"
        return {name: json.loads(record) for name, record in rows(project, query)}

    with project.serve() as served:
        watch, began = Watch(served), time.time()
        if make is long_selftest:
            served.http.post("/api/v1/probes/load-0/trigger").raise_for_status()
        if make in (nothing, pattern_properties, tiny_chunks, mcp_events):
            watch.until(lambda: time.time() > began + 5, 10)
        else:  # the fork server, and a child at work or a verdict
            watch.until(
                lambda: len(watch.family) > 1 or (make != long_selftest and first_runs()), 60
            )
        broken.append(time.time())
        page = watch.until(lambda: [s for s in pager.requests if b"breaks" in s.body], 60)[0]
        watch.until(lambda: time.time() > broken[0] + WATCHED_FOR, 20)
        if load.ends:
            watch.until(lambda: len(first_runs()) == len(names), 90)
        if make is long_selftest:
            proven = "SELECT ok FROM proofs WHERE probe = 'load-0'"
            assert watch.until(lambda: rows(project, proven), 90) == [(1,)]
        verdicts, asked = first_runs(), time.time()
        served.process.terminate()
        assert served.process.wait(60) == 0
        stop = time.time() - asked
    schedule = config.probes["neighbour"].schedule
    times = [seen.at for seen in healthy.requests if seen.at < asked][1:]  # the first is off it
    late = max(at - schedule.latest(at) for at in times)
    tell(
        make.__name__,
        neighbour_late_s=f"{late:.2f}",
        slowest_scrape_s=f"{max(watch.scrapes):.2f}",
        page_s=f"{page.at - broken[0]:.1f}",
        stop_s=f"{stop:.1f}",
        peak_MB=watch.peak,
        slowest_verdict_s=max(
            (round(r["duration_seconds"], 1) for r in verdicts.values()), default=0
        ),
    )
    assert rows(project, "SELECT cause FROM misses WHERE probe = 'neighbour'") == []
    assert rows(project, "SELECT DISTINCT outcome FROM runs WHERE probe = 'neighbour'") == [
        ("pass",)
    ]
    assert len(times) >= asked - began - 3
    assert late < LATENESS
    assert max(watch.scrapes) < SCRAPE
    assert page.at - broken[0] < PAGE
    assert stop < STOP
    if load.ends:
        assert [each["reason"] for each in verdicts.values()] == [load.reason] * len(names)
    eventually(lambda: not any(map(heavy.is_running, watch.family)), 2)
    assert_no_bug(project)
