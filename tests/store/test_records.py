"""The smaller tables, and the queries behind pages and reviews."""

from dataclasses import replace

from tests.support.people import ON_CALL
from tests.support.runs import made_run
from watcher.model.reasons import Cause
from watcher.model.signals import Signal
from watcher.monitoring.entries import SilenceEntry
from watcher.monitoring.notices import Delivery, News, Notice, Told
from watcher.monitoring.promises import Proof
from watcher.monitoring.state import ProbeState, after_misses
from watcher.settings.probe import Probe
from watcher.store import (
    incidents,
    missed_slots,
    outbox,
    page_queries,
    periods,
    pings,
    runs,
    selftests,
    silences,
    silencing,
    spending,
    states,
    tool_lists,
)


def test_nul_is_kept_in_records_and_bodies_and_breaks_no_query(database):
    run, state = made_run(1, summary="a\0b"), ProbeState(summary="a\0b")
    with database.writing() as c:
        runs.add(c, run)
        states.put(c, "p", state)
        pings.add(c, "p", Signal(1.0, body=b"\0"))
        selftests.put(c, Proof("p", "f", True, 1.0, "a\0b"))
        assert (runs.latest(c), states.get(c, "p")) == ([run], state)
        assert pings.heard(c, "p", 2, since=0, after_number=0, limit=None).pings[0].body == b"\0"
        assert selftests.every(c)["p"].summary in ("a\0b", "a\ufffdb")
        assert runs.latest(c, probes=["p\0q"]) == runs.starting_with(c, "z\0") == []


def test_another_process_reads_only_the_rows_and_proofs_that_changed(database):
    proof = Proof("a", "f", True, 1.0, "fine")
    with database.writing() as c:
        known = states.put_all(c, {"a": ProbeState(), "b": ProbeState()})
        changed = {"b": ProbeState(running=True), "c": ProbeState()}
        assert states.put_all(c, changed) == states.version(c) == known + 1
        assert states.every(c, known) == changed
        selftests.put(c, proof)
        known = selftests.latest_number(c)
        selftests.put(c, replace(proof, ok=False))
        assert selftests.every(c, known) == selftests.every(c) == {"a": replace(proof, ok=False)}


def test_a_budget_is_for_one_probe_and_day(database):
    with database.writing() as c:
        assert [spending.spend(c, "p", 1, 2) for _ in range(3)] == [True, True, False]
        assert (spending.spend(c, "p", 2, 2), spending.spend(c, "q", 1, 2)) == (True, True)


def test_the_first_tool_list_holds_until_another_is_accepted(database):
    old, new = {"a": {}}, {"b": {}}
    with database.writing() as c:
        assert [tool_lists.compare(c, "p", seen) for seen in (old, new)] == [old, old]
        assert (tool_lists.accept(c, "p", ON_CALL, 1.0), tool_lists.compare(c, "p", new)) == (
            (old, new),
            new,
        )


def test_a_silence_that_is_ended_stays_as_history(database):
    entry = SilenceEntry.model_validate({"probe": "p", "for": "1h", "reason": "why"})
    with database.writing() as c:
        silence = silencing.start(c, entry, ON_CALL, 10.0)
        assert silences.active(c, 20.0) == [silence]
        ended = silencing.end(c, silence, ON_CALL, 30.0)
        assert (silences.active(c, 31.0), periods.silences_between(c, 0, 99)) == ([], [ended])


def test_missed_slots_add_up_by_the_hour(database):
    once = after_misses(ProbeState(), Cause.OVERLAP, 2, 10.0)
    twice = after_misses(once, Cause.OVERLAP, 3, 20.0)
    with database.writing() as c:
        missed_slots.follow(c, [("p", ProbeState(), once), ("p", once, twice), ("q", once, twice)])
        by_probe = periods.own_misses_by_probe(c, Cause.OVERLAP, range(1))
        assert (sum(by_probe.values()), len(by_probe)) == (8, 2)
        assert {p: n for _, p, n in periods.own_misses(c, Cause.OVERLAP, range(1))} == by_probe


def test_a_failure_is_found_from_pages_reviews_and_the_outbox(database):
    good, bad = made_run(1), made_run(2, "server_error")
    probe = Probe(name="p", kind="http", every=60)
    with database.writing() as c:
        runs.add(c, good, bad, made_run(3, probe="q"))
        incidents.follow(c, probe, bad, ProbeState(), 3.0)
        (incident,) = page_queries.incidents_of(c, bad)
        assert page_queries.run_behind(c, "p", "service") == bad.id
        assert page_queries.history_of(c, "p", 1, before=bad.id, troubled=False).runs == [good]
        assert page_queries.history_of(c, "p", 9, before=None, troubled=True).runs == [bad]
        assert periods.count_by_probe(c, 0, 9) == {"p": 2, "q": 1}
        assert [at for at, _ in periods.unusual_runs(c, 0, 9)] == [2]
        assert periods.incidents_since(c, 0) == [incident]

        (topic,) = outbox.read(c).topics
        outbox.mark_delivered(c, "pager", "pagerduty", [Notice(topic, News.OPENED)], 4.0)
        outbox.mark_withheld(c, {(topic.id, "pager"): Delivery(Told.WITHHELD, 5.0)})
        assert outbox.read(c).deliveries == {("1", "pager"): Delivery(Told.OPEN, 4.0, 3.0)}
        assert incidents.get(c, 1).notified_at == 4.0


def test_an_incident_that_reopens_while_it_is_being_forgotten_stays_in_the_outbox(database):
    probe, state = Probe(name="p", kind="http", every=60), ProbeState()
    with database.writing() as c:
        state = incidents.follow(c, probe, made_run(1, "timeout"), state, 2.0)
        state = incidents.follow(c, probe, made_run(3), state, 4.0)
        ended = outbox.read(c).topics
        incidents.follow(c, probe, made_run(5, "timeout"), state, 6.0)
        outbox.forget(c, ended)
        assert [each.closed_at for each in outbox.read(c).topics] == [None]
        incidents.resolve(c, 1, ON_CALL, 7.0)
        outbox.forget(c, outbox.read(c).topics)
        assert outbox.read(c).topics == []
