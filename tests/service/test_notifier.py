"""Who is told what, and when, as faults come, change and go."""

import random

import pytest

from tests.support.paging import CHAT, OTHER_CHAT, PAGER
from watcher.store import outbox

SLOW, DOWN = "p: too_slow (service)", "p: server_error (service)"
STALE = "p: stale_read (read_path)"


def flaky(seed, runs, share=0.06, letters="s"):
    dice = random.Random(seed)
    return "".join(dice.choice(letters) if dice.random() < share else "." for _ in range(runs))


@pytest.mark.slow
@pytest.mark.parametrize("after", [1, {"failures": 3, "of": 50}])
async def test_a_day_of_3_in_50_is_one_incident_one_key_and_few_messages(world, after):
    day = flaky(1, 1440)
    await world.configure({"alert_after": after}).play(day)
    [incident] = world.incidents
    assert (incident.intermittent, incident.resolved_at) == (True, None)
    assert incident.share == f"{day.count('s')} of {len(day.strip('.')):,}"
    assert incident.record()["episode_count"] == len(day.replace(".", " ").split())

    await world.play("." * 200)
    first = [f"CRITICAL {STALE}", f"RESOLVED {STALE}"] if after == 1 else []
    then = [f"CRITICAL {STALE}, intermittent", f"RESOLVED {STALE}, intermittent"]
    assert world.titles() == world.titles(PAGER) == first + then
    assert f"Intermittent: {incident.share} runs failed" in world.messages()[-1].body
    assert (len({each.alert for each in world.messages(PAGER)}), world.pager_alerts()) == (1, {})
    assert outbox.read(world.c).topics == []


async def test_a_fault_that_returns_keeps_its_acknowledgement_and_sends_no_reminder(world):
    await world.configure(notify=[{"url": CHAT, "repeat": "2m"}]).play("s!....s......s......")
    assert world.incidents[0].acknowledged_at
    assert [title.split()[0] for title in world.titles()] == ["CRITICAL", "RESOLVED", "CRITICAL"]


async def test_an_outage_behind_an_acknowledged_slow_reply_pages(world):
    await world.configure().play("ll!l5")
    assert world.titles() == [f"CRITICAL {SLOW}", f"CRITICAL {DOWN}"]
    assert sorted(world.pager_alerts().values()) == [f"CRITICAL {DOWN}", f"CRITICAL {SLOW}"]
    assert world.incidents[0].acknowledged_at is None

    await world.play("5" * 30 + ".")
    assert world.titles()[2:] == ["RESOLVED p: too_slow, server_error (service)"]
    assert (len(world.incidents), world.pager_alerts()) == (1, {})


async def test_a_second_outage_behind_the_same_slow_reply_pages_again(world):
    await world.configure().play("l" + "5" * 20 + "!" + "l" * 12)
    assert world.titles()[2:] == ["STILL OPEN p: server_error has ended, the incident goes on"]
    assert list(world.pager_alerts().values()) == [f"CRITICAL {SLOW}"]
    await world.play("5")
    assert world.titles()[3:] == [f"CRITICAL {DOWN}"]


@pytest.mark.parametrize("before", ["5...5...5" + "." * 12 + "!", "5" * 20 + "l" * 12 + "!"])
async def test_a_known_reason_that_becomes_an_outage_pages_and_ends_the_ack(world, before):
    await world.configure().play(before)
    told = len(world.messages())
    await world.play("5" * 5)
    assert world.titles()[told:] == [f"CRITICAL {DOWN} in every run"]
    assert f"CRITICAL {DOWN} in every run" in world.pager_alerts().values()
    assert world.incidents[0].acknowledged_at is None
    await world.play("5" * 50)
    assert len(world.messages()) == told + 1


async def test_an_outage_whose_errors_alternate_is_told_once_for_each_and_ends_at_once(world):
    await world.configure().play(flaky(2, 100, share=1, letters="5t") + ".")
    assert [title.split()[0] for title in world.titles()] == ["CRITICAL", "CRITICAL", "RESOLVED"]


async def test_two_reasons_in_one_run_are_one_alert_named_for_the_worse(world):
    await world.configure().play("bbb")
    assert world.titles() == [f"CRITICAL {DOWN}"]
    assert "saw too_slow" in world.messages()[0].body


async def test_a_new_reason_waits_for_alert_after_too(world):
    await world.configure({"alert_after": 2}).play("ll5l5l")
    assert len(world.titles()) == 1
    await world.play("t5")
    assert world.titles()[1:] == [f"CRITICAL {DOWN}"]


async def test_a_forbidden_row_after_an_ack_pages_and_waits_for_another(world):
    await world.configure().play("r!r...r")
    assert [title.split()[0] for title in world.titles()] == ["CRITICAL", "CRITICAL"]
    assert "again since incident 1 was acknowledged" in world.messages()[1].body
    assert (len(world.pager_alerts()), world.incidents[0].acknowledged_at) == (2, None)
    await world.play("!.r")
    assert [each.resolved_at is None for each in world.incidents] == [True, False]
    assert len(world.pager_alerts()) == 1


async def test_what_was_told_before_an_incident_reopened_is_not_told_again(world):
    await world.configure().play("l5...l")
    assert world.titles()[3:] == [f"CRITICAL {SLOW}, intermittent"]


async def test_a_pager_that_was_down_for_a_whole_fault_opens_and_closes_it(world):
    world.configure().down = {PAGER, CHAT}
    await world.play("5.")
    world.down = set()
    await world.play("..")
    assert world.titles() == [f"RESOLVED {DOWN}"]
    assert [each.good_news for each in world.messages(PAGER)] == [False, True]


async def test_a_recipient_that_never_returns_is_given_up_on_after_a_week(world):
    world.configure().down = {PAGER}
    await world.play("5.")
    await world.play("." * 6, every=86400)
    assert len(outbox.read(world.c).topics) == 1
    await world.play("..", every=86400)
    assert (outbox.read(world.c).topics, len(world.messages())) == ([], 2)


async def both_fail(world, letter="5"):
    world.now += 60
    world.run(letter, "parent")
    world.run(letter, "p")
    await world.tell()


@pytest.mark.parametrize(
    ("parent", "wants"),
    [({"severity": "warning"}, {"severity": "critical"}), ({}, {"labels": {"team": "web"}})],
)
async def test_a_parent_mutes_only_towards_those_whom_it_reaches(world, parent, wants):
    child = {"depends_on": "parent", "labels": {"team": "web"}}
    world.configure({"name": "parent"} | parent, child, notify=[CHAT, {"url": PAGER} | wants])
    await both_fail(world)
    assert world.titles(PAGER) == [f"CRITICAL {DOWN}"]
    await both_fail(world, ".")
    assert [title.split()[1] for title in world.titles()] == ["parent:", "parent:"]
    assert world.pager_alerts() == {}


@pytest.mark.parametrize("in_time", [True, False])
async def test_a_parent_that_was_silenced_before_it_could_page_mutes_no_one(world, in_time):
    world.configure({"name": "parent"}, {"depends_on": "parent"})
    await world.play("." if in_time else "5", "parent")
    world.silence("parent", 3600)
    await both_fail(world)
    assert [title.split()[1] for title in world.titles()] == ["p:" if in_time else "parent:"]


async def test_a_parent_whose_silence_was_extended_has_still_told_no_one(world):
    world.configure({"name": "parent"}, {"depends_on": "parent"})
    world.silence("parent", 100)
    await world.play("5", "parent")
    world.silence("par*", 3600)
    await world.play("55", "parent")
    await both_fail(world)
    assert world.titles() == [f"CRITICAL {DOWN}"]


async def test_a_parent_that_was_silenced_before_its_incident_has_told_no_one(world):
    world.configure({"name": "parent", "alert_after": 3}, {"depends_on": "parent"})
    await world.play("5", "parent")
    world.silence("parent", 3600)
    await world.play("55", "parent")
    await both_fail(world)
    assert world.titles() == [f"CRITICAL {DOWN}"]


@pytest.mark.parametrize(
    ("after", "child", "told"),
    [(5, {}, True), (1, {}, False), (1, {"kind": "heartbeat", "url": None}, True)],
)
async def test_a_child_is_told_of_once_its_parent_is_well_unless_its_next_run_will_say(
    world, after, child, told
):
    world.configure({"name": "parent", "alert_after": after}, {"depends_on": "parent"} | child)
    await world.play("5", "parent")
    await world.play("5", every=10)
    await world.play("..", "parent")
    assert (world.incidents[0].probe, bool(world.incidents[0].notified_at)) == ("p", told)


async def test_a_later_silence_only_delays_what_was_owed(world):
    world.configure().down = {CHAT}
    await world.play("5.")
    world.now += 1
    world.silence("p", 150)
    await world.play(".")
    world.down = set()
    await world.play("." * 10)
    assert world.titles() == [f"RESOLVED {DOWN}"]


async def test_an_intermittent_parent_hides_no_outage_of_its_child(world):
    world.configure({"name": "parent", "every": "1h"}, {"depends_on": "parent"})
    await world.play("5.5....", "parent")
    await world.play("555")
    assert world.titles()[-1] == f"CRITICAL {DOWN}"


async def test_a_brief_fault_is_told_although_it_ended_while_a_parent_was_awaited(world):
    world.configure({"name": "parent"}, {"depends_on": "parent"})
    await world.play(".", "parent")
    await world.play("5", every=10)
    assert world.titles() == []
    await world.play(".", every=10)
    assert world.titles() == [f"RESOLVED {DOWN}"]


async def in_turn(world, letters):
    """One interval, with each probe's run at its own slot."""
    slots = {name: probe.schedule.next(world.now) for name, probe in world.config.probes.items()}
    for name in sorted(slots, key=slots.get):
        world.now = max(world.now, slots[name] + 1)
        world.run(letters(name), name)
        await world.tell()


@pytest.mark.parametrize("every", ["1m", "5m"])
async def test_twelve_unreachable_origins_are_few_messages_that_suspect_our_network(world, every):
    world.configure(*({"name": f"site-{n}", "every": every} for n in range(12)))
    await in_turn(world, lambda _: "n")
    told = world.messages()
    assert len(told) == 3
    assert all("own network is suspect" in each.body for each in told[1:])
    assert all(f"site-{n}: connect_failed" in "".join(m.body for m in told) for n in range(12))
    assert len(world.pager_alerts()) == 12

    await in_turn(world, lambda _: ".")
    assert [title.split(" (")[0] for title in world.titles()[3:]] == ["Incidents: 12 resolved"]


async def test_a_few_unreachable_origins_among_healthy_ones_are_told_at_once(world):
    world.configure(*({"name": f"site-{n}"} for n in range(12)))
    for name in world.config.probes:
        await world.play("n" if name in ("site-0", "site-7", "site-9") else ".", name, every=5)
    assert len(world.messages()) == 3
    assert not any("suspect" in each.body for each in world.messages())


async def test_one_recipient_that_is_down_makes_no_other_hear_twice(world):
    world.configure(notify=f"{CHAT}, {OTHER_CHAT}").down = {OTHER_CHAT}
    await world.play("5555")
    assert (len(world.messages()), list(world.notifier.failing.values())) == (1, ["it is down"])
    world.down = set()
    await world.play("55")
    assert world.titles() == world.titles(OTHER_CHAT) == [f"CRITICAL {DOWN}"]
