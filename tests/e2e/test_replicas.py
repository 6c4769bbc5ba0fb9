"""Cycles on a real PostgreSQL standby and a real Redis replica that lag by a known time."""

import asyncio
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest

from tests.support.databases import KEYS, STEPS, STRANGERS, Articles, redis_server
from tests.support.debts import listed_markers
from tests.support.fleet import Fleet
from tests.support.postgres import postgres
from tests.support.programs import eventually
from tests.support.relays import relay_to
from watcher.model.codec import read_evidence
from watcher.model.run import Trigger

LAG, POLL = 1.5, 0.2


@contextmanager
def looking(markers):
    """Looks at a replica every 10 ms on a connection of its own. For each marker, it gives the
    times between which that came, and those between which it went."""
    changes, over = defaultdict(list), threading.Event()

    def look():
        known, before = set(), time.time()
        while not over.wait(0.01):
            began, now = time.time(), markers()
            for marker in known ^ now:
                changes[marker].append((before, time.time()))
            known, before = now, began

    thread = threading.Thread(target=look)
    thread.start()
    try:
        yield changes
    finally:
        over.set()
        thread.join()


async def check_twenty_windows(project, targets, steps, markers):
    stale = {"poll": POLL, "watch": "60s", "copies": 1}
    usual = {"kind": "cycle", "target": "primary", "steps": steps, "stale": stale}
    probes = [usual | {"name": f"p{number}"} for number in range(10)]
    config = project.write({"targets": targets, "probes": probes}).load()

    async def run(runner, number):
        await asyncio.sleep(number * 0.13)  # so that the polls fall differently
        return await runner.run(config, config.probes[f"p{number}"], Trigger.MANUAL)

    with looking(markers) as changes:
        async with project.runner() as runner:
            done = await asyncio.gather(*(run(runner, number) for number in range(10)))
        eventually(lambda: [len(each) for each in changes.values() if each[1:]] == [2] * 10)
    found = []
    for finished in done:
        run, visits = finished.run, read_evidence(finished.evidence()).visits
        assert run.reasons == ["stale_read"], run.summary
        assert "the source, had the create at once: replica lags behind it" in run.summary
        windows = [each for each in run.windows if each.stale_reads]
        assert [each.reader for each in windows] == ["replica"] * 2
        for window, (after, before) in zip(
            windows, changes[visits[0].values["marker"]], strict=True
        ):
            write = next(visit for visit in visits if visit.step == window.after)
            zero = run.started_at + write.ended
            # It is never sooner than the lag after the write. On a busy machine it is later.
            assert window.max_seconds >= LAG - (write.ended - write.began)
            assert window.min_seconds <= before - zero
            assert window.max_seconds >= after - zero
            found.append((round(window.min_seconds, 3), round(window.max_seconds, 3)))
    print(f"\n{sum(low <= LAG <= high for low, high in found)} of 20 hold {LAG} s: {found}")


async def test_twenty_windows_on_a_delayed_standby(project):
    delay = f"recovery_min_apply_delay={round(LAG * 1000)}"
    with postgres("fsync=off") as primary:
        articles = Articles(primary.url()).fill()
        with postgres(delay, primary=primary) as standby, Articles(standby.url()).connect() as own:
            targets = {"primary": {"sql": primary.url()}, "standby": {"sql": standby.url()}}
            steps = STEPS | {"row": STEPS["row"] | {"source": True}}
            steps |= {"replica": STEPS["row"] | {"target": "standby"}}
            ours = "select title from articles where id > 2"
            await check_twenty_windows(
                project, targets, steps, lambda: {row[0] for row in own.execute(ours)}
            )
        assert articles.rows == STRANGERS


async def test_twenty_windows_on_a_redis_replica_behind_a_slow_link(project):
    with (
        redis_server(project.folder) as primary,
        relay_to(primary.port) as link,
        redis_server(project.folder, follows=link.port) as replica,
    ):
        primary.client.set("theirs", 1)
        eventually(replica.client.keys)  # only then has the primary begun to pass on its writes
        link.delay = LAG
        targets = {"primary": {"redis": primary.url}, "copy": {"redis": replica.url}}
        steps = KEYS | {"key": KEYS["key"] | {"source": True}}
        steps |= {"replica": KEYS["key"] | {"target": "copy"}}
        await check_twenty_windows(
            project, targets, steps, lambda: {key[6:] for key in replica.client.keys("probe:*")}
        )
        assert primary.client.keys() == ["theirs"]


HELD = {
    "sql": (STEPS, [b"insert into", b"COMMIT", b"select title from", b"delete from"]),
    "redis": (KEYS, [b"\nSET\r", b"\nGET\r", b"\nDEL\r"]),
}
"""The requests at whose replies a cycle is held."""


@pytest.mark.parametrize("with_a_standby", [False, True])
def test_a_kill_at_any_step_leaves_nothing(project, postgres_url, request, with_a_standby):
    """With a standby, that is the only reader: the clean-up reads the primary by itself."""
    articles, opened = Articles(postgres_url).fill(), ExitStack()
    request.addfinalizer(opened.close)
    keys = opened.enter_context(redis_server(project.folder))
    links, probes, targets = [], [], {"standby": {"sql": postgres_url + "?application_name=other"}}
    for key, (steps, requests) in HELD.items():
        url = postgres_url if key == "sql" else keys.url
        for held in requests:
            name, own = f"{key}-{len(links)}", steps
            if with_a_standby and key == "sql":
                if b"select" in held:
                    continue
                own = steps | {"row": steps["row"] | {"target": "standby"}}
            links.append(link := opened.enter_context(relay_to(urlsplit(url).port)))
            link.loses_after, link.hangs_up = held, False
            targets[name] = {key: link.via(url)}
            order = ["create", *list(steps)[1:2], "delete", *list(steps)[1:2]]
            probe = {"name": name, "kind": "cycle", "target": name, "steps": own, "order": order}
            probes.append(probe | {"timeout": "15s", "stale": {"watch": "1s"}})
    project.write({"defaults": {"every": "3000d"}, "targets": targets, "probes": probes})

    with project.serve() as served:
        eventually(lambda: all(link.lost.is_set() for link in links))
        served.kill()
    assert (len(articles.rows) - len(STRANGERS), keys.client.dbsize()) == (
        4 - with_a_standby - 1,
        2,
    )

    with project.serve():
        eventually(lambda: (articles.rows, keys.client.keys()) == (STRANGERS, []), 90)
    for link in links:
        heard = b"".join(link.heard)
        assert heard.count(b"insert into") + heard.count(b"\nSET\r") == 1

    # A record whose object no sweep has seen waits for the next run, which is its control.
    def is_settled_by_a_run():
        project.cli("run")
        return not listed_markers(project)

    eventually(is_settled_by_a_run, 90)
    assert (articles.rows, keys.client.keys()) == (STRANGERS, [])


def test_a_worker_of_a_fleet_runs_them(project, postgres_server):
    articles = Articles(postgres_server.new_database()).fill()
    with (
        redis_server(project.folder) as keys,
        Fleet(project, postgres_server.new_database()) as fleet,
    ):
        copied = {"command": ["cat", "/dev/stdin"], "stdin": "{{ marker }}"}
        probes = [
            {"name": "rows", "kind": "cycle", "target": "t", "steps": STEPS},
            {"name": "keys", "kind": "cycle", "target": "t", "steps": KEYS},
            {"name": "program", "kind": "http", "expect": {"text": "{{ marker }}"}} | copied,
        ]
        project.write(
            {"targets": {"t": {"sql": articles.url, "redis": keys.url}}, "probes": probes}
        )
        served = fleet.scheduler()
        fleet.worker("one")
        for name in ("rows", "keys", "program"):
            [run, *_] = eventually(lambda name=name: fleet.runs(name), 60)
            assert (run.outcome, run.details["worker"]) == ("pass", "one"), run.summary
            assert served.http.get(f"/runs/{run.id}").status_code == 200
        eventually(lambda: served.metric("watcher_reads_total", probe="rows", reader="row"))
        eventually(lambda: served.metric("watcher_reads_total", probe="keys", reader="key"))
