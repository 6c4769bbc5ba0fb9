"""A history of renames, new rules, recorded faults and an outage, and its review's first screen."""

from contextlib import asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support import history as h
from tests.support.history import BEGINNING, END, HOUR, START
from tests.support.people import ON_CALL
from tests.support.recording import recording
from tests.support.runs import made_run
from tests.support.servers import Answer
from watcher.model.run import Trigger, new_id
from watcher.monitoring import slots
from watcher.monitoring.entries import SilenceEntry
from watcher.reports.coverage import stored_coverage
from watcher.reports.review.formats import as_markdown
from watcher.service import recorder
from watcher.store import silencing, uptimes


def at(hour):
    return BEGINNING + hour * HOUR


class Daemon:
    """Real runs and reloads through the recorder, on the hours of a made-up clock."""

    def __init__(self, url):
        self.url, self.now, self.status, self.watched, self.seen = url, BEGINNING, 200, None, {}

    def config(self, names, promises, rules=()):
        usual = {"kind": "http", "url": self.url, "cron": "0 * * * *", "drift": False}
        probes = [usual | {"name": name} for name in names]
        return {"probes": probes, "promises": promises, "classify": list(rules)}

    async def reload(self, hour, *config):
        self.now, self.seen = at(hour), {}
        await self.watched.reload(self.config(*config))

    async def run(self, hour, name, status=200):
        rows, self.status, self.now = self.watched.recorder, status, at(hour) + 2
        probe = rows.config.probes[name]
        if (name, status) not in self.seen:
            done = await self.watched.runner.run(rows.config, probe, Trigger.SCHEDULE)
            self.seen[name, status] = done
        done = self.seen[name, status]
        done = replace(done, run=replace(done.run, id=new_id(at(hour)), started_at=at(hour)))

        def record(batch, row):
            _, row = slots.decide(row, probe.schedule, at(hour), at(hour), None)
            return recorder.record_run(batch, row, probe, done, None)

        assert await rows.change(name, record)


@pytest.fixture
def started(project, server, monkeypatch):
    daemon = Daemon(server(lambda _: Answer(daemon.status, "the index is locked")).url)
    monkeypatch.setattr(recorder, "time", SimpleNamespace(time=lambda: daemon.now))

    @asynccontextmanager
    async def start(*config):
        async with recording(project, daemon.config(*config)) as daemon.watched:
            yield daemon

    return start


def promised(*probes):
    return [{"name": "up", "probes": list(probes)}]


def standing(project):
    return h.figures(project)["promises"][0]["current"]


@pytest.mark.parametrize("names", [["new"], ["new", "old"]], ids=["renamed", "taken off"])
async def test_a_breach_outlives_its_probes_place_in_the_promise(project, started, names):
    async with started(["old"], promised("old")) as daemon:
        await daemon.run(200, "old", 503)
        await daemon.reload(201, names, promised("new"))
        for name in names:
            await daemon.run(202, name, 200 if name == "new" else 503)
    found = standing(project)
    assert (found["result"], found["failed"], found["runs"]) == ("broken", 1, 2)
    assert found["former_probes"] == ["old"]
    assert ("it did not recover" in as_markdown(h.reviewed(project))) is ("old" not in names)


@pytest.mark.parametrize("reloaded", [True, False], ids=["reloaded", "only edited"])
async def test_a_probe_that_joins_a_promise_brings_no_earlier_failures(project, started, reloaded):
    async with started(["old", "added"], promised("old")) as daemon:
        await daemon.run(200, "old")
        await daemon.run(200, "added", 503)
        if reloaded:
            await daemon.reload(201, ["old", "added"], promised("old", "added"))
            await daemon.run(202, "added")
        else:
            project.write(daemon.config(["old", "added"], promised("old", "added")))
    with h.writing(project) as connection:
        h.recorded(connection, "It was wrong", at(190), at(195), at(196), probe="added")
    found = standing(project)
    assert (found["result"], found["runs"]) == ("kept", 1 + reloaded)


async def test_a_probe_that_leaves_and_rejoins_counts_only_while_it_belongs(project, started):
    async with started(["p", "q"], promised("p", "q")) as daemon:
        await daemon.run(200, "q", 503)
        await daemon.reload(201, ["p", "q"], promised("p"))
        await daemon.run(202, "q", 503)
        await daemon.reload(203, ["p", "q"], promised("p", "q"))
        await daemon.run(204, "q")
    assert (standing(project)["failed"], standing(project)["runs"]) == (1, 2)


async def test_a_renamed_promise_keeps_its_past(project, started):
    async with started(["p"], promised("p")) as daemon:
        await daemon.run(200, "p", 503)
        await daemon.reload(201, ["p"], [{"name": "renamed", "probes": "p"}])
    assert standing(project)["result"] == "broken"


async def test_the_longest_unseen_has_its_own_caption_after_a_rename(project, started):
    async with started(["old"], promised("old")) as daemon:
        await daemon.run(200, "old")
        await daemon.reload(201, ["new"], promised("new"))
        await daemon.run(202, "new", 503)
    with h.writing(project) as connection:
        fault = h.recorded(connection, "It was wrong", at(195) - 92 * h.DAY, at(195))
    row = f"| Longest unseen | 92 d (incident {fault.id}, found by a person) |"
    assert row in as_markdown(h.reviewed(project))


@pytest.mark.parametrize(("pattern", "result"), [("web-*", "broken"), ("web-2", "kept")])
def test_with_no_record_a_glob_finds_a_former_probe_or_else_it_is_partial(project, pattern, result):
    project.write(Daemon("http://127.0.0.1:9").config(["web-2"], promised(pattern)))
    h.stored(project, [made_run(START, "timeout", probe="web-1"), made_run(START, probe="web-2")])
    assert standing(project)["result"] == result
    assert ("may be partial: web-1" in as_markdown(h.reviewed(project))) is (result == "kept")


@pytest.mark.parametrize(
    ("named", "result"),
    [
        ({"probe": "old"}, "broken"),
        ({"probe": "new"}, "broken"),
        ({"probe": "other"}, "kept"),
        ({"probe": "new", "promise": "another"}, "kept"),
    ],
)
async def test_a_fault_with_a_probe_alone_breaks_its_promises(project, started, named, result):
    async with started(["old", "other"], promised("old")) as daemon:
        await daemon.reload(201, ["new", "other"], promised("new"))
        await daemon.run(202, "new")
    with h.writing(project) as connection:
        h.recorded(connection, "It was wrong", at(190), at(195), **named)
    assert standing(project)["result"] == result


def test_a_silenced_promise_reads_as_on_the_coverage_page(project):
    config = project.write(Daemon("http://127.0.0.1:9").config(["p"], promised("p"))).load()
    with h.writing(project) as connection:
        entry = SilenceEntry.model_validate({"probe": "p", "for": "2 hours", "reason": "Moving"})
        assert silencing.start(connection, entry, ON_CALL, END - HOUR).ends_at == END + HOUR
        [covered] = stored_coverage(connection, config, END, served=False)
    [found] = h.figures(project)["promises"]
    assert (found["coverage"], found["coverage_why"]) == ("muted", covered.why)


DOWN = range(160, 180)
"""Hour 168 begins the second week."""
FAILING = {
    "web": {20: 503, 222: 503, 223: 503},
    "search": {90: 410} | dict.fromkeys(range(195, 206), 409) | dict.fromkeys(range(330, 336), 503),
    "shop": {300: 418},
}
RULE_AT, RENAME_AT = 200, 230
RECORDED = [("Wrong prices", 100, 250, None, "shop"), ("Old logo", 2, 50, 60, None)]
"""Each with the hours at which it began, was found and was mended, and its probe."""
JOB_MISSED = {hour: hour in (36, 204, 228) for hour in range(12, 336, 24)}


async def live_the_fortnight(project, started):
    def config(web, *rules):
        finds = {"name": "finds", "probes": "search", "tolerance": "tolerated", "objective": "95%"}
        promises = [*promised(web), finds, {"name": "sells", "probes": "shop"}]
        return [web, "search", "shop"], promises, rules

    rule = {"reason": "index_locked", "layer": "service", "when": {"status": 409}}
    async with started(*config("web")) as daemon:
        for hour in (each for each in range(336) if each not in DOWN):
            web = "web" if hour < RENAME_AT else "site"
            if hour in (RULE_AT, RENAME_AT):
                await daemon.reload(hour, *config(web, rule))
            for name, statuses in FAILING.items():
                await daemon.run(hour, web if name == "web" else name, statuses.get(hour, 200))
    job = {"probe": "job", "kind": "heartbeat"}
    for hour, missed in JOB_MISSED.items():
        run = h.missing(at(hour) + 60, at(hour), **job) if missed else made_run(at(hour), **job)
        h.stored(project, [run])
    with h.writing(project) as connection:
        uptimes.extend(connection, "one", BEGINNING, at(DOWN[0]))
        uptimes.extend(connection, "two", at(DOWN[-1] + 1), END)
        for summary, began, found, mended, probe in RECORDED:
            h.recorded(
                connection, summary, at(began), at(found), mended and at(mended), probe=probe
            )


def cut_off(part, whole):
    """As a percentage, to the digit at which the rest shows two."""
    scale = 10 if (whole - part) * 100 >= whole else 100
    return f"{part * 100 * scale // whole / scale:g}%"


def in_words(hours):
    days, rest = divmod(hours, 24)
    return " ".join(f"{count} {unit}" for count, unit in ((days, "d"), (rest, "h")) if count)


def worked_out(week):
    """A week's figures, from the script alone."""
    up = [hour for hour in week if hour not in DOWN]
    failed = {name: sum(hour in bad for hour in up) for name, bad in FAILING.items()}
    onsets = sum(hour in bad and hour - 1 not in bad for bad in FAILING.values() for hour in up)
    unseen = [found - began for _, began, found, _, _ in RECORDED if found in week]
    jobs = [missed for hour, missed in JOB_MISSED.items() if hour in week]
    runs = len(FAILING) * len(up) + len(jobs)
    shop_wrong = any(probe == "shop" and began < week.stop for _, began, _, _, probe in RECORDED)
    not_kept = [failed["web"] > 0, failed["search"] > 0.05 * len(up), failed["shop"] or shop_wrong]
    headlines = {
        "Promises not kept": f"{sum(map(bool, not_kept))} of 3",
        "Longest unseen": in_words(max(unseen)),
        "Incidents": str(onsets + len(unseen)),
        "Good runs": cut_off(runs - sum(failed.values()) - sum(jobs), runs),
        "Slots missed by jobs": str(sum(jobs)),
        "Watcher down": in_words(len(week) - len(up)),
    }
    return SimpleNamespace(headlines=headlines, up=len(up), failed=failed, runs=runs, unseen=unseen)


@pytest.mark.slow
async def test_each_figure_of_the_first_screen_follows_from_the_history(project, started):
    await live_the_fortnight(project, started)
    before, now = worked_out(range(168)), worked_out(range(168, 336))
    still_open = [found for _, _, found, mended, _ in RECORDED if not mended]
    still_open += [330 for bad in FAILING.values() if 335 in bad]
    asides = {
        "Longest unseen": " (incident 7, found by a person)",
        "Incidents": f" ({len(now.unseen)} found by a person; {len(still_open)} still open)",
        "Good runs": f" (of {now.runs})",
    }
    text = as_markdown(h.reviewed(project))
    rows = [line for line in text.partition("## To decide")[0].splitlines() if line[:2] == "| "]
    assert rows[1:] == [
        f"| {name} | {figure}{asides.get(name, '')} | {before.headlines[name]} |"
        for name, figure in now.headlines.items()
    ]

    found, up, failed = h.figures(project), now.up, now.failed
    assert [each["seen"] for each in found["decisions"]] == [
        f"sells was broken: {failed['shop']} of {up} runs failed (shop); "
        f"a person found 1 fault, unseen for {in_words(now.unseen[0])}.",
        f"finds was below its objective: {cut_off(up - failed['search'], up)} of runs were good, "
        "and 95% is promised.",
        f"up was broken: {failed['web']} of {up} runs failed (web).",
        f"The watcher was down for {in_words(168 - up)}, and saw nothing then.",
        f"Jobs missed scheduled runs: job ({now.headlines['Slots missed by jobs']} runs).",
        "No self-test has shown that a probe can fail for these promises: up, sells.",
        f"No rule says where to look for some failures: shop ({len(FAILING['shop'])} failure).",
    ]
    asked_about = {number for item in found["decisions"] for number in item["incidents"]}
    assert len(asked_about.intersection(found["incidents"]["still_open"])) == len(still_open)
    assert found["missed"]["watcher"]["downtime"] == {
        "current": {"slots": len(FAILING) * (168 - up), "probes": len(FAILING)},
        "previous": {"slots": len(FAILING) * (168 - before.up), "probes": len(FAILING)},
    }
