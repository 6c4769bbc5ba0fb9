"""A probe's history, and the way from an alert to its evidence."""

import time

from tests.support.cms import cycle
from tests.support.runs import made_run
from tests.support.servers import Answer
from watcher.model.reasons import Outcome
from watcher.model.verdict import Window
from watcher.store import page_queries, runs
from watcher.store.tables import evidence

PAUSED = {"name": "p", "url": "http://127.0.0.1:1/", "paused": True}


async def store(watched, made):
    await watched.daemon.store.write(lambda connection: [runs.add(connection, r) for r in made])


async def listed(watched, path):
    """The runs on each page, following `Older` to the end."""
    pages = []
    while path:
        page = await watched.get(path)
        ids = [each[6:] for each in page.addresses() if each.startswith("/runs/")]
        pages.append(sorted(set(ids), reverse=True))
        path = page.following()
    return pages


async def test_paging_shows_each_run_once_also_when_runs_began_together(watch, monkeypatch):
    watched, start = await watch(PAUSED), round(time.time()) - 1000
    made = [made_run(start + n // 3, *["timeout"] * (n in (1, 50, 51, 98))) for n in range(100)]
    await store(watched, [*made, made_run(start, probe="removed")])
    made.sort(key=lambda run: run.id, reverse=True)
    ids = [run.id for run in made]
    assert await listed(watched, "/probes/p") == [ids[:40], ids[40:80], ids[80:]]

    monkeypatch.setattr(page_queries, "SEARCHED", 25)
    failed = {run.id for run in made if run.reason}
    stretches = [[each for each in ids[n : n + 25] if each in failed] for n in range(0, 101, 25)]
    assert await listed(watched, "/probes/p?failed=1") == stretches
    assert "not in the config" in (await watched.get("/probes/removed")).text


async def test_windows_are_drawn_as_bounds_against_what_is_allowed(watch, cms):
    watched = await watch(cycle(stale={"allow": "2s"}, paused=True), targets=cms.targets)
    seen = [(0, 0.0, 0.1, True), (0, 0.0, 0.1, False), (2, 1.0, 2.0, True), (5, 4.0, 6.0, True)]
    made = [
        made_run(
            time.time() - 100 + n,
            windows=(Window("delete", "read", 9, stale, low, high, 0, proven),),
            outcome=Outcome.FAIL if stale else Outcome.PASS,
        )
        for n, (stale, low, high, proven) in enumerate([*seen, (9, 7.0, None, True)])
    ]
    await store(watched, made)
    page = await watched.get("/probes/p")
    assert "stale in 3 of 5 cycles. Median 4 to 6 s, longest at least 7 s, 2 s" in page.text
    for words in ("not proven ?", "2 s ▲", "6 s ✕", "at least 7 s, still open ↑"):
        assert words in page.text

    def drawn(name, attribute):
        return [float(v[attribute]) for _, v in page.tags if v.get("class") == name][:5]

    floor, _, top = drawn("grid", "y1")[:3]

    def seconds(heights):
        return [round(8 * (floor - y) / (floor - top)) for y in heights]

    assert seconds(drawn("sure", "y")) == [0, 0, 1, 4, 7]
    assert seconds(drawn("unsure", "y")) == [0, 0, 2, 6, 8]
    assert seconds(drawn("limit", "y1")) == [2]


async def test_a_runs_windows_share_one_time_line(watch, cms):
    watched = await watch(cycle(paused=True), targets=cms.targets)
    windows = (
        Window("create", "replica", 9, 2, 1.0, 2.0, 0, True),
        Window("delete", "edge", 9, 5, 6.0, 7.5, 0, True, address="10.0.0.2"),
    )
    await store(watched, [run := made_run(time.time(), "stale_read", windows=windows)])
    page = await watched.get(f"/runs/{run.id}")
    assert "After delete 04 s8 s edge at 10.0.0.2" in page.text
    widths = [float(v["width"].rstrip("%")) for _, v in page.tags if v.get("class") == "sure"]
    assert widths == [12.5, 75]


async def test_an_alert_leads_to_the_run_behind_its_incident(watch, server):
    answers = iter([500, 401, 401, 401])
    watched = await watch({"url": server(lambda _: Answer(next(answers))).url}, PAUSED)
    await watched.showing("/", "1 open incident")
    for _ in range(3):
        await watched.showing((await watched.post("/probes/home/run")).reply.url, "has ended")
    latest, between, access, service = [f"/runs/{run['id']}" for run in await watched.json("runs")]

    async def led_to(query):
        return (await watched.get(f"/probes/home/evidence{query}")).path

    assert [await led_to(f"?layer={each}") for each in ("service", "access", "job")] == [
        service,
        access,
        latest,
    ]
    await watched.post("/incidents/2/resolve")
    assert await led_to("?layer=access") == access
    assert (await watched.get("/probes/p/evidence")).path == "/probes/p"
    assert (await watched.get("/probes/nothing/evidence")).status == 404

    pruned = evidence.delete().filter_by(run_id=between.removeprefix("/runs/"))
    await watched.daemon.store.write(lambda c: c.execute(pruned).rowcount)
    page = await watched.get(between)
    assert "were not kept" in page.text
    assert {access, latest, "/incidents/2"} <= set(page.addresses())
    assert "/incidents/1" not in page.addresses()
    assert "were not kept" not in (await watched.get(latest)).text


async def test_a_reader_that_was_left_alone_is_neither_fresh_nor_still_open(watch, cms):
    watched = await watch(cycle(stale={"allow": "1s"}, paused=True), targets=cms.targets)
    windows = [
        Window("delete", "read", 9, 4, 0.7, 0.9, 0, True),
        Window("delete", "read", 1, 0, 0.0, 1.02, 0, True, unmeasured=True),
        Window("delete", "read", 9, 4, 1.4, None, 0, True, unmeasured=True),
    ]
    made = [made_run(time.time() - 100 + n, windows=(one,)) for n, one in enumerate(windows)]
    await store(watched, made)
    for run in made[1:]:
        page = await watched.get(f"/runs/{run.id}")
        assert "not measured in this run" in page.text
        assert ("fresh" in page.text, "still open" in page.text) == (False, False)
    page = await watched.get("/probes/p")
    assert "stale in 1 of 1 cycle." in page.text
    assert "not measured in 2 cycles (stale for too long in 1)" in page.text
    assert (page.text.count("stale for 0.7"), "still open" in page.text) == (1, False)
