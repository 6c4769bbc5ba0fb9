"""When the daemon opens and closes its own alerts, and what `notify` and Prometheus are told."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pytest
from prometheus_client import exposition, parser

from tests.support.paging import CHAT, OTHER_CHAT, PAGER
from tests.support.runs import made_run
from tests.support.snapshots import made_snapshot
from watcher.model.reasons import Outcome
from watcher.monitoring.slots import adopt
from watcher.monitoring.state import ProbeState, after_run
from watcher.reports.metrics import Exposition
from watcher.service import own_alerts
from watcher.store import incidents, outbox, silences, states, uptimes

MINUTE, HOUR, DAY = 60, 3600, 86400
PROMISED = [{"name": "up", "probes": "*"}]
DEADMAN = "http://127.0.0.1:1/ping"
OVERDUE, LEFTOVERS, UNCOVERED = "WatcherProbeOverdue", "WatcherLeftovers", "WatcherPromiseUncovered"


class Replica:
    """The daemon's real task, on the world's clock and database."""

    def __init__(self, world, *, in_a_fleet=False, started_at=0):
        self.world, self.started_at, self.wrong = world, started_at, {}
        self.database, self.failed_at = SimpleNamespace(shared=in_a_fleet), -math.inf
        self.task = own_alerts.OwnAlerts(self, SimpleNamespace(since=0), self.snapshot, None)

    async def read(self, work):
        return work(self.world.c)

    write = read

    def snapshot(self):
        world = self.world
        rows, active = states.every(world.c), silences.active(world.c, world.now)
        fields = {"incidents": incidents.found_open(world.c), "started_at": self.started_at}
        fields |= {"own_alerts": self.task.open}
        fields |= {"own_alerts_current": self.task.is_current(world.now)}
        return made_snapshot(world.config, world.now, rows, active, **fields | self.wrong)

    async def tick(self, **wrong):
        self.wrong, stretch = wrong, f"{id(self)} {self.started_at}"
        uptimes.extend(self.world.c, stretch, self.started_at, self.world.now)
        await self.task.tick()

    def scrape(self, name):
        encode = exposition.choose_encoder("text/plain")[0]
        text = Exposition().render(self.snapshot(), encode).decode()
        families = parser.text_string_to_metric_families(text)
        return [sample for family in families if family.name == name for sample in family.samples]


@pytest.fixture
def world(world):
    world.daemon = Replica(world)
    return world


def restart(world, down_for=10):
    world.now += down_for
    world.daemon = Replica(world, started_at=world.now)
    world.restart()


def exported(world):
    """Return the names of the alerts that Prometheus would find open."""
    samples = world.daemon.scrape("watcher_condition_open")
    return sorted(sample.labels["watcher_condition"] for sample in samples)


def schedule(world):
    """Give each probe a deadline, which passes unless the test makes runs."""
    for name, probe in world.config.probes.items():
        states.put(
            world.c, name, adopt(states.get(world.c, name), probe, world.now, restarted=True)
        )


async def pass_time(world, seconds, step=MINUTE, outcome=None, **wrong):
    for _ in range(seconds // step):
        world.now += step
        if outcome:
            run = made_run(world.now - 1, outcome=outcome())
            states.put(world.c, "p", after_run(states.get(world.c, "p"), run))
        await world.daemon.tick(**wrong)
        await world.tell()


@pytest.mark.parametrize(
    ("wrong", "minutes", "title"),
    [
        ({"reload_ok": False}, 0, "the new config was refused"),
        ({"leftovers": {"p": 2}}, 15, "p: leftovers"),
        ({"leftovers": {"removed": 2}}, 15, "removed: leftovers"),
        ({"review_deadline": 1}, 15, "the review is overdue"),
        ({"deadman_trouble": "not counted"}, 15, "the deadman is not being pinged"),
        ({"failing_recipients": ["ntfy: 403"]}, 15, "notifications are not delivered"),
    ],
)
async def test_a_condition_is_told_once_after_its_wait_and_so_is_its_end(
    world, wrong, minutes, title
):
    await pass_time(world.configure(), minutes * MINUTE, **wrong)
    assert (world.sent, exported(world)) == ([], [])
    world.restart()
    await pass_time(world, MINUTE, **wrong)
    assert world.titles() == [f"WARNING {title}"]
    assert len(exported(world)) == 1
    world.restart()
    await pass_time(world, 20 * MINUTE, **wrong)
    await pass_time(world, 2 * MINUTE)
    assert world.titles() == world.titles(PAGER) == [f"WARNING {title}", f"RESOLVED {title}"]
    assert (world.pager_alerts(), outbox.own(world.c), exported(world)) == ({}, {}, [])


async def test_a_wait_starts_again_after_a_break_or_downtime(world):
    await pass_time(world.configure(), 10 * MINUTE, leftovers={"p": 1})
    await pass_time(world, MINUTE)
    await pass_time(world, 10 * MINUTE, leftovers={"p": 1})
    world.now += HOUR
    await pass_time(world, 10 * MINUTE, leftovers={"p": 1})
    assert world.sent == []


async def test_leftovers_are_no_news_beside_the_outage_that_explains_them(world):
    await world.configure().play("5")
    await pass_time(world, 30 * MINUTE, leftovers={"p": 1})
    assert len(world.titles()) == 1


async def test_leftovers_wait_from_the_end_of_an_outage_and_outlast_the_next(world):
    await world.configure().play("5")
    await pass_time(world, 20 * MINUTE, leftovers={"p": 1})
    await world.play("....")
    await pass_time(world, 14 * MINUTE, leftovers={"p": 1})
    assert exported(world) == []
    await pass_time(world, 2 * MINUTE, leftovers={"p": 1})
    await world.play("nnn")
    await pass_time(world, MINUTE, leftovers={"p": 1})
    assert exported(world) == [LEFTOVERS]


async def test_a_wait_begins_when_a_silence_ends_and_a_later_silence_resolves_nothing(world):
    world.configure().silence("p", 20 * MINUTE)
    await pass_time(world, 34 * MINUTE, leftovers={"p": 1})
    assert exported(world) == []
    await pass_time(world, MINUTE, leftovers={"p": 1})
    world.silence("p", HOUR)
    await pass_time(world, 5 * MINUTE, leftovers={"p": 1})
    assert (exported(world), world.titles()) == ([LEFTOVERS], ["WARNING p: leftovers"])


async def test_a_condition_that_returns_waits_again_though_its_end_was_never_delivered(world):
    async def alert_ids(minutes, **wrong):
        await pass_time(world, minutes * MINUTE, **wrong)
        return [s.labels["watcher_alert"] for s in world.daemon.scrape("watcher_condition_open")]

    world.configure()
    [first] = await alert_ids(16, leftovers={"p": 1})
    world.down = {PAGER}
    assert await alert_ids(1) == await alert_ids(10, leftovers={"p": 1}) == await alert_ids(1) == []
    assert await alert_ids(14, leftovers={"p": 1}) == []
    [second] = await alert_ids(2, leftovers={"p": 1})
    assert second != first
    world.down = set()
    await pass_time(world, 3 * MINUTE)
    assert (len(world.messages(PAGER)), world.pager_alerts()) == (2, {})


async def test_each_alert_is_exported_with_its_labels_and_its_figure(world):
    world.configure({"labels": {"team": "web"}}, promises=[{"name": "up"}])
    schedule(world)
    degraded = {"runs": {Outcome.PASS: 5030, Outcome.DEGRADED: 20}, "tallies": ((1, 5000, 10),)}
    states.put(world.c, "p", replace(states.get(world.c, "p"), **degraded))
    await pass_time(world, 64 * MINUTE, 4 * MINUTE, leftovers={"p": 2}, review_deadline=1)

    found = {}
    for sample in world.daemon.scrape("watcher_condition_open"):
        labels = dict(sample.labels)
        name, prefix = (
            labels.pop("watcher_condition"),
            labels.pop("watcher_alert", "").split(".")[0],
        )
        found[name] = labels, prefix, sample.value
    warning = {"severity": "warning"}
    of_the_probe = {"probe": "p", "kind": "http", "team": "web"}
    assert found == {
        OVERDUE: (of_the_probe | {"severity": "critical"}, "overdue", 1),
        LEFTOVERS: (of_the_probe | warning, "leftovers", 2),
        "WatcherDegradedRising": (of_the_probe | warning, "degraded", 0.25),
        UNCOVERED: ({"promise": "up", "tolerance": "never"} | warning, "", 1),
        "WatcherReviewOverdue": (warning, "", 1),
    }


async def test_a_probe_is_overdue_once_its_deadline_passes_unless_it_is_muted(world):
    schedule(world.configure({}, {"name": "muted"}))
    world.silence("muted", HOUR)
    world.now = world.daemon.snapshot().deadline(world.config.probes["p"]) - 2
    await pass_time(world, 1, step=1)
    assert exported(world) == []
    await pass_time(world, 2, step=2)
    assert (exported(world), world.titles()) == ([OVERDUE], ["CRITICAL p: overdue"])


@pytest.mark.parametrize("process", ["restarted", "suspended or without its database"])
async def test_after_downtime_a_probe_has_ten_minutes_to_catch_up_once(world, process):
    schedule(world.configure())
    await pass_time(world, 10, step=10)
    restart(world, down_for=HOUR)
    same_process = {} if process == "restarted" else {"started_at": 0}
    await pass_time(world, 9 * MINUTE, **same_process)
    assert (exported(world), world.sent) == ([], [])
    await pass_time(world, 2 * MINUTE, **same_process)
    before = world.daemon.scrape("watcher_condition_open")
    restart(world)
    await world.daemon.task.load()
    assert world.daemon.scrape("watcher_condition_open") == before != []
    await pass_time(world, 2 * MINUTE)
    assert world.daemon.scrape("watcher_condition_open") == before
    assert world.titles() == ["CRITICAL p: overdue"]


async def test_a_probe_with_long_runs_has_longer_to_catch_up(world):
    schedule(world.configure({"every": "1h", "timeout": "20m"}))
    restart(world, down_for=DAY)
    await pass_time(world, 20 * MINUTE)
    assert exported(world) == []


@pytest.mark.parametrize(("lives_for", "quiet_lives"), [(MINUTE, 4), (8 * MINUTE, 1)])
async def test_a_watcher_that_keeps_restarting_cannot_hide_an_overdue_probe(
    world, lives_for, quiet_lives
):
    schedule(world.configure())
    world.now += HOUR
    seen = []
    for _ in range(quiet_lives + 1):
        restart(world)
        await pass_time(world, lives_for)
        seen.append(exported(world))
    assert seen == [[]] * quiet_lives + [[OVERDUE]]


async def test_one_replica_that_restarts_gives_the_fleet_no_time_to_catch_up(world):
    schedule(world.configure())
    world.now += HOUR
    uptimes.extend(world.c, "the other replica", 0, world.now + MINUTE)
    restart(world)
    await pass_time(world, 10, step=10)
    assert exported(world) == [OVERDUE]


async def test_a_replica_without_its_database_opens_and_closes_nothing(world):
    await pass_time(world.configure(), MINUTE, reload_ok=False)
    schedule(world)
    await pass_time(world, 20 * MINUTE, store_ok=False)
    assert exported(world) == ["WatcherReloadFailed"]


async def test_pausing_an_overdue_probe_does_not_resolve_its_alert(world):
    schedule(world.configure())
    await pass_time(world, 10 * MINUTE)
    await pass_time(world.configure({"paused": True}), 10 * MINUTE)
    assert list(world.pager_alerts().values()) == ["CRITICAL p: overdue"]
    await pass_time(world.configure({"name": "another"}), MINUTE)
    assert world.pager_alerts() == {}


async def test_a_probe_that_is_always_degraded_stays_reported(world):
    await pass_time(world.configure(), 3 * DAY, 4 * MINUTE, outcome=lambda: Outcome.DEGRADED)
    assert world.titles() == ["WARNING p: degraded"]
    await pass_time(world, MINUTE, outcome=lambda: Outcome.PASS)
    assert world.titles()[1:] == ["RESOLVED p: degraded"]


async def test_a_rising_share_of_degraded_runs_is_told_until_it_is_the_usual_one(world):
    turns = iter([Outcome.PASS] * 400 + [Outcome.DEGRADED, Outcome.PASS] * 500)
    await pass_time(world.configure(), 1400 * 4 * MINUTE, 4 * MINUTE, outcome=lambda: next(turns))
    assert world.titles() == ["WARNING p: degraded", "RESOLVED p: degraded"]


@pytest.mark.parametrize(("silence", "told"), [(8 * HOUR, 0), (365 * DAY, 1)])
async def test_a_promise_is_uncovered_after_an_hour_unless_its_silence_is_short(
    world, silence, told
):
    world.configure(promises=[{"name": "up", "probes": "p"}]).silence("p", silence)
    await pass_time(world, 2 * HOUR, 4 * MINUTE)
    assert world.titles() == ["WARNING the promise up is not covered"] * told


@pytest.mark.parametrize(("others", "told"), [([], 1), ([OTHER_CHAT], 0)])
async def test_an_alert_about_no_probe_goes_to_teams_if_no_one_else_would_hear(world, others, told):
    world.configure(notify=[{"url": CHAT, "labels": {"team": "web"}}, *others])
    await pass_time(world, MINUTE, reload_ok=False)
    assert (len(world.messages()), len(world.sent)) == (told, 1)


@pytest.mark.parametrize(
    ("degraded_before", "names"), [(10, ["WatcherDegradedRising"]), (1700, [])]
)
async def test_only_a_share_that_has_risen_fires_and_only_after_half_an_hour(
    world, degraded_before, names
):
    runs = {Outcome.PASS: 5030, Outcome.DEGRADED: degraded_before + 10}
    world.configure({}, {"name": "muted"}).silence("muted", DAY)
    for name in world.config.probes:
        states.put(world.c, name, ProbeState(runs=runs, tallies=((1, 5000, degraded_before),)))
    await pass_time(world, 29 * MINUTE)
    assert exported(world) == []
    await pass_time(world, 2 * MINUTE)
    assert exported(world) == names


async def test_a_promise_waits_one_hour_across_bad_states_unless_it_is_tolerated(world):
    tolerated = {"name": "fast", "tolerance": "tolerated"}
    await pass_time(world.configure(promises=[{"name": "up"}, tolerated]), 30 * MINUTE)
    await pass_time(world.configure(promises=[*PROMISED, tolerated]), 30 * MINUTE)
    assert exported(world) == []
    await pass_time(world, MINUTE)
    assert exported(world) == [UNCOVERED]


MOST_OF_THE_DAY = [{"probes": ["p"], "cron": "0 0 * * *", "for": "23h"}]


@pytest.mark.parametrize("fault", ["overdue", "broken"])
@pytest.mark.parametrize(
    ("probes", "top", "is_uncovered"),
    [
        ([{}], {}, False),
        ([{"severity": "info"}], {"notify": [{"url": CHAT, "severity": ["info"]}]}, True),
        ([{}], {"maintenance": MOST_OF_THE_DAY}, True),
        ([{}, {"name": "resting", "paused": True}], {}, True),
    ],
    ids=["it alerts", "its severity is info", "it is in maintenance", "another is paused"],
)
async def test_a_blind_promise_is_excused_only_if_each_blind_probe_alerts_someone(
    world, fault, probes, top, is_uncovered
):
    world.configure(*probes, promises=PROMISED, **top)
    if fault == "overdue":
        schedule(world)
    else:
        await world.play("ppp")
    await pass_time(world, 80 * MINUTE, 4 * MINUTE)
    assert [each.state for each in world.daemon.snapshot().coverage] == ["blind"]
    assert (UNCOVERED in exported(world)) == is_uncovered


@pytest.mark.parametrize("promised", [{"paused": True}, {}], ids=["blind", "unproven"])
async def test_a_broken_probe_excuses_no_promise_that_does_not_rest_on_it(world, promised):
    world.configure({}, {"name": "q"} | promised, promises=[{"name": "up", "probes": "q"}])
    await world.play("ppp")
    await pass_time(world, 64 * MINUTE, 4 * MINUTE)
    assert exported(world) == [UNCOVERED]


async def test_a_probe_that_breaks_takes_back_no_warning_about_its_promise(world):
    await pass_time(world.configure(promises=PROMISED), 64 * MINUTE, 4 * MINUTE)
    await world.play("ppp")
    await pass_time(world, MINUTE)
    assert exported(world) == [UNCOVERED]


async def test_a_prometheus_that_returns_finds_no_alert_about_its_own_absence(world):
    world.configure(promises=PROMISED, notify=[])
    await pass_time(world, 2 * HOUR, 4 * MINUTE, scraped_at=0)
    assert exported(world) == []
    await pass_time(world, 64 * MINUTE, 4 * MINUTE)
    assert exported(world) == [UNCOVERED]


@pytest.mark.parametrize(
    ("wrong", "not_yet_known", "mended"),
    [
        ({"review_deadline": 1}, {}, {"review_deadline": math.inf}),
        ({"deadman_trouble": "not counted"}, {}, {"deadman_counted": True}),
        (
            {"failing_recipients": ["ntfy: 403"]},
            {"failing_keys": {"ntfy"}, "notifications_pending": 1},
            {},
        ),
    ],
)
async def test_a_restart_resolves_nothing_until_the_daemon_has_tried_again(
    world, wrong, not_yet_known, mended
):
    world.configure(deadman=DEADMAN, review={"cron": "0 9 * * 1", "folder": "reviews"})
    await pass_time(world, 16 * MINUTE, **wrong)
    restart(world)
    await pass_time(world, 5 * MINUTE, **not_yet_known)
    assert len(exported(world)) == 1
    await pass_time(world, MINUTE, **mended)
    assert exported(world) == []


async def test_an_alert_stays_open_while_another_replica_may_still_see_its_condition(world):
    world.configure().daemon = Replica(world, in_a_fleet=True)
    await Replica(world, in_a_fleet=True).tick(reload_ok=False)
    await pass_time(world, 20, step=10)
    assert exported(world) == ["WatcherReloadFailed"]
    await pass_time(world, 10, step=10)
    assert exported(world) == []


async def test_the_deadman_of_a_fleet_fails_only_when_it_counts_no_replica(world):
    world.configure(deadman=DEADMAN).daemon = Replica(world, in_a_fleet=True)
    other, refused = Replica(world, in_a_fleet=True), {"deadman_trouble": "rate limited"}

    async def both_run_for(minutes, **others_view):
        for _ in range(3 * minutes):
            await other.tick(**others_view)
            await pass_time(world, 20, step=20, **refused)
        return exported(world)

    assert await both_run_for(17, deadman_counted=True) == []
    assert await both_run_for(17, **refused) == ["WatcherDeadmanFailing"]
    assert await both_run_for(2, deadman_counted=True) == []
    assert len(world.titles()) == 2


async def test_without_notify_conditions_are_exported_and_then_leave_the_store(world):
    await pass_time(world.configure(notify=[]), MINUTE, reload_ok=False)
    assert exported(world) == ["WatcherReloadFailed"]
    await pass_time(world, MINUTE)
    assert (exported(world), outbox.own(world.c)) == ([], {})


@pytest.mark.parametrize(
    ("wrong", "titles"), [({}, []), ({"reload_ok": False}, ["WARNING the new config was refused"])]
)
async def test_adding_notify_announces_only_what_is_still_wrong(world, wrong, titles):
    await pass_time(world.configure(notify=[]), MINUTE, reload_ok=False)
    restart(world.configure(), down_for=DAY)
    await pass_time(world, MINUTE, step=5, **wrong)
    assert world.titles() == world.titles(PAGER) == titles
    assert len(outbox.own(world.c)) == len(titles)


async def test_a_replica_that_lacks_the_new_notify_takes_no_alert_out_of_the_outbox(world):
    await world.configure().daemon.tick(reload_ok=False)
    world.now += MINUTE
    await world.configure(notify=[]).daemon.tick(reload_ok=False)
    assert len(outbox.read(world.c).topics) == 1


async def test_metrics_show_whether_the_conditions_are_being_evaluated(world, monkeypatch):
    def healthy():
        return [sample.value for sample in world.daemon.scrape("watcher_conditions_healthy")]

    world.configure()
    assert healthy() == [0]
    await pass_time(world, MINUTE)
    assert healthy() == [1]
    world.now += 1
    world.daemon.failed_at = world.now
    assert healthy() == [0]
    await pass_time(world, MINUTE)
    assert healthy() == [1]
    world.now += 2 * MINUTE  # as if the task hung
    assert healthy() == [0]
    monkeypatch.setattr(own_alerts, "conditions", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        await world.daemon.tick()
    assert healthy() == [0]
