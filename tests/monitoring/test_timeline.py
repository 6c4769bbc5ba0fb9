"""An incident is a list of events that is only ever added to."""

import random

import pytest

from tests.support.paging import START, assert_states_follow_from_events
from tests.support.people import ON_CALL
from watcher.monitoring import following
from watcher.monitoring.entries import (
    CorrectionEntry,
    ExtensionEntry,
    FaultEntry,
    MarkEntry,
    NoteEntry,
)
from watcher.monitoring.handling import CannotBeDone, check_nothing_is_new
from watcher.monitoring.people import Actor
from watcher.store import events, incidents, marking, periods, runs, silences, silencing

DAY = 86400
NEXT_SHIFT = Actor("next-shift@example.com", verified=True)


def timeline(world, number=1):
    return incidents.records(world.c, [incidents.get(world.c, number)])[0]["events"]


def kinds(world):
    return [event["kind"] for event in timeline(world)]


def entry(model, **fields):
    return model.model_validate(fields, context={"now": START})


async def test_a_reopening_keeps_the_first_alert_and_its_evidence(world):
    await world.configure().play("5.l5")

    [incident] = world.incidents
    alerts = incident.record()["alerts"]
    assert [(alert["reason"], alert["occasion"]) for alert in alerts] == [
        ("server_error", "opened"),
        ("too_slow", "opened"),
        ("server_error", "new_reason"),
    ]
    assert alerts[0]["run"] == incident.run_id
    assert alerts[0]["closed_at"] < alerts[1]["opened_at"]
    assert all(runs.evidence_of(world.c, alert["run"]) for alert in alerts)


async def test_a_run_that_changes_nothing_adds_no_event_and_neither_does_a_reminder(world):
    await world.configure(notify={"url": "json://127.0.0.1:1/chat", "repeat": "2m"}).play("5")
    assert kinds(world) == ["opened", "alerted", "delivered"]

    await world.play("5" * 20)

    assert len(world.sent) > 5
    assert kinds(world) == ["opened", "alerted", "delivered"]
    assert world.incidents[0].history.failures == 21


async def test_each_alert_has_its_own_deliveries(world):
    await world.configure().play("l")
    world.down = {url for url, _ in world.sent}
    await world.play("5")

    first, second = world.incidents[0].every_alert
    assert (sorted(first.delivered_to), second.delivered_to) == (["json", "pagerduty"], ())


async def test_a_handover_names_both_people_and_a_new_alert_belongs_to_no_one(world):
    await world.configure().play("l!!")
    first = world.incidents[0].acknowledged_at

    taken_over = incidents.acknowledge(world.c, 1, NEXT_SHIFT, world.now + 5)

    assert (taken_over.acknowledged_at, taken_over.acknowledged_by) == (first, NEXT_SHIFT)
    acknowledgements = [event for event in timeline(world) if event["kind"] == "acknowledged"]
    assert [(event["by"], event["verified"]) for event in acknowledgements] == [
        ("on-call", False),
        ("next-shift@example.com", True),
    ]
    await world.play("5")
    assert world.incidents[0].record()["acknowledged_by"] is None


@pytest.mark.parametrize(
    ("seen", "later", "is_news"),
    [
        ("l", "5", True),
        ("l", "lll", False),
        ("r.", "r.", True),
        ("r", "rr", False),
        ("r", ".", False),
        ("r", "r.", True),
    ],
)
async def test_an_action_is_refused_if_there_has_been_news_since_it_was_seen(
    world, seen, later, is_news
):
    await world.configure().play(seen)
    news_count = world.incidents[0].news_count
    await world.play(later)

    if is_news:
        with pytest.raises(CannotBeDone):
            check_nothing_is_new(world.incidents[0], news_count)
    else:
        assert world.incidents[0].news_count == news_count


async def test_a_silence_is_on_the_timeline_whether_it_came_first_or_later(world):
    world.configure({"name": "p"}, {"name": "q"})
    await world.play("5")
    world.silence("*", 600)
    await world.play("5", "q")
    [silence] = silences.active(world.c, world.now)

    longer = entry(ExtensionEntry, **{"for": "2h"})
    silence = silencing.extend(world.c, silence, longer, NEXT_SHIFT, world.now)
    assert silences.active(world.c, world.now) == [silence]
    silencing.end(world.c, silence, ON_CALL, world.now)

    for number in (1, 2):
        names = [event["by"] for event in timeline(world, number) if event["kind"] == "silenced"]
        assert names == ["on-call", "next-shift@example.com", "on-call"]
    audit = [each.record()["kind"] for each in events.audit(world.c, 10)]
    assert audit == ["end_silence", "extend_silence", "silence"]


async def test_a_fault_that_comes_and_goes_for_ever_stops_adding_events(world, monkeypatch):
    monkeypatch.setattr(following, "MOST_EPISODE_EVENTS", 5)
    await world.configure().play("5.." * 9)

    assert (kinds(world).count("episode"), world.incidents[0].history.count) == (3, 9)


def test_a_mistyped_fault_is_corrected_and_then_withdrawn_with_a_trace(world):
    fault = entry(FaultEntry, summary="lost posts", began="920 days ago", detected="now")
    incidents.record(world.c, fault, ON_CALL, START)

    fixed = incidents.correct(
        world.c, 1, entry(CorrectionEntry, began="92 days ago"), NEXT_SHIFT, START + 1
    )
    assert fixed.detection_min_seconds == 92 * DAY
    assert periods.incidents_since(world.c, 0) == [fixed]

    gone = incidents.correct(world.c, 1, CorrectionEntry(withdraw=True), ON_CALL, START + 2)
    assert (gone.withdrawn, periods.incidents_since(world.c, 0)) == (True, [])
    assert incidents.latest(world.c, is_open=True) == []
    assert kinds(world) == ["opened", "corrected", "corrected"]
    assert "from 2024-07-09T08:00:00Z to 2026-10-15T08:00:00Z" in timeline(world)[1]["text"]
    assert incidents.as_of(world.c, [gone], START)[0].detection_min_seconds == 920 * DAY
    assert incidents.as_of(world.c, [gone], START - 1) == []


@pytest.mark.parametrize(
    ("number", "fields"),
    [
        (1, {"summary": "not so bad"}),
        (1, {"withdraw": True}),
        (1, {"remove_ticket": "OPS-9"}),
        (2, {"began": "1h ago"}),
        (2, {"resolved": "3 days ago"}),
        (2, {"reason": "says nothing"}),
    ],
)
async def test_a_correction_that_makes_no_sense_changes_nothing(world, number, fields):
    await world.configure().play("5")
    fault = entry(FaultEntry, summary="lost posts", began="2 days ago", detected="1 day ago")
    incidents.record(world.c, fault, ON_CALL, START)
    before = timeline(world, number)

    with pytest.raises(CannotBeDone):
        incidents.correct(world.c, number, entry(CorrectionEntry, **fields), ON_CALL, START)

    assert timeline(world, number) == before


async def test_a_mistyped_ticket_can_be_taken_off_any_incident(world):
    await world.configure().play("5")
    for ticket in ("OPS-1", "OSP-2"):
        incidents.note(world.c, 1, NoteEntry(ticket=ticket), ON_CALL, world.now)

    fixed = incidents.correct(
        world.c, 1, CorrectionEntry(remove_ticket="OSP-2"), ON_CALL, world.now
    )

    assert (fixed.ticket, fixed.tickets) == ("OPS-1", ("OPS-1",))
    assert timeline(world)[-1]["text"] == "Removed the ticket OSP-2."


@pytest.mark.parametrize("seed", range(4))
async def test_whatever_happens_the_past_stays_and_the_state_follows_from_it(world, seed):
    dice, seen, snapshots = random.Random(seed), {}, []
    world.configure()
    for step in range(60):
        await world.play(dice.choice("..5l5tr") * dice.choice([1, 1, 2, 11]))
        world.now += 1
        number = dice.choice(world.incidents).id if world.incidents else None
        match dice.randrange(8) if number else None:
            case 0:
                incidents.acknowledge(
                    world.c, number, dice.choice([ON_CALL, NEXT_SHIFT]), world.now
                )
            case 1:
                incidents.resolve(world.c, number, ON_CALL, world.now)
            case 2:
                incidents.note(world.c, number, NoteEntry(text=str(step)), ON_CALL, world.now)
            case 3:
                marking.set_mark(world.c, MarkEntry(text=str(step)), ON_CALL, world.now)
            case 4:
                world.silence("p", 300)
        now = events.timelines(world.c, [incident.id for incident in world.incidents])
        assert all(now[number][: len(past)] == past for number, past in seen.items())
        seen = now
        snapshots.append(
            (world.now, [(i.id, i.alerts, i.notes, i.resolved_at) for i in world.incidents])
        )
        world.now += 1

    assert_states_follow_from_events(world.c)
    for moment, states in snapshots[::7]:
        then = incidents.as_of(world.c, world.incidents, moment)
        assert [(i.id, i.alerts, i.notes, i.resolved_at) for i in then] == states
