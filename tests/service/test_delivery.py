"""Many alerts at once, refused messages, and what a message may give away."""

import re
from dataclasses import replace

import pytest

from tests.support.paging import CHAT, PAGER
from tests.support.programs import eventually
from tests.support.servers import Answer
from watcher.monitoring.changes import Change
from watcher.monitoring.messages import changes_in_brief
from watcher.store import outbox

NTFY, SMS = "ntfy://127.0.0.1:1/topic", "httpsms://key@15550000001/15550000002"


async def break_all(world, count, **top):
    world.configure(*({"name": f"site-{n}"} for n in range(count)), **top)
    world.now += 60
    for name in world.config.probes:
        world.run("5", name)
    await world.tell()


async def retry(world, times):
    for _ in range(times):
        world.now += 60
        await world.tell()


def named(world, url):
    """The number of each probe, once for each message that tells of it."""
    bodies = (each.body for each in world.messages(url))
    return sorted(int(n) for body in bodies for n in re.findall(r"CRITICAL site-(\d+):", body))


@pytest.mark.parametrize("count", [16, 100])
async def test_many_incidents_are_few_messages_that_each_fit_ntfy(world, count):
    await break_all(world, count, notify=NTFY)
    assert named(world, NTFY) == list(range(count))
    assert max(len(each.body.encode()) for each in world.messages(NTFY)) <= 4096
    assert len(world.messages(NTFY)) <= 2


async def test_many_incidents_are_one_sms_with_a_link(world):
    await break_all(world, 100, notify=SMS, external_url="https://watcher.example")
    [message] = world.messages(SMS)
    assert "100 opened" in message.title
    assert message.link == "https://watcher.example/incidents"


async def test_a_service_with_an_unknown_limit_gets_everything_in_smaller_messages(world):
    world.refuses = lambda message: len(message.body) > 700
    await break_all(world, 30, notify=CHAT)
    await retry(world, 12)
    assert (named(world, CHAT), outbox.failing(world.c)) == (list(range(30)), set())


@pytest.mark.parametrize("url", [CHAT, PAGER])
@pytest.mark.parametrize("unwanted", [{0}, {7}, {0, 1, 2, 3}, {12, 13, 14, 15}])
async def test_alerts_that_are_refused_block_no_other(world, url, unwanted):
    world.refuses = lambda message: any(f"site-{n}:" in message.body for n in unwanted)
    await break_all(world, 16, notify=url)
    await retry(world, 8)
    assert named(world, url) == sorted(set(range(16)) - unwanted)
    world.refuses = lambda message: False
    await retry(world, 1)
    assert named(world, url) == list(range(16))


async def test_a_new_alert_does_not_wait_for_the_retry_of_a_refused_one(world):
    world.configure({"name": "site-0"}, {"name": "site-1"}, notify=CHAT)
    world.refuses = lambda message: "site-0" in message.body
    await world.play("5" * 10, "site-0")
    world.run("5", "site-1")
    await world.tell()
    assert named(world, CHAT) == [1]


async def test_a_service_that_was_down_gets_one_message_and_not_a_flood(world):
    world.down = {SMS}
    await break_all(world, 30, notify=SMS)
    await retry(world, 5)
    world.down = set()
    await retry(world, 1)
    assert len(world.messages(SMS)) == 1


@pytest.mark.parametrize("how", ["silence", "pause", "maintenance"])
async def test_muting_a_probe_resolves_nothing_and_its_recovery_does(world, how):
    await world.configure().play("5")
    if how == "silence":
        world.silence("p", 3600)
    elif how == "pause":
        world.configure({"paused": True})
    else:
        world.configure(maintenance=[{"cron": "* * * * *", "for": "1h"}])
    await retry(world, 10)
    assert (len(world.messages()), len(world.pager_alerts())) == (1, 1)
    await world.play(".")
    assert (world.messages()[-1].good_news, world.pager_alerts()) == (True, {})


@pytest.mark.parametrize(
    ("what", "shown"),
    [
        ("header x-debug-session", False),
        ("header x-internal-user of read, list", False),
        ("setting headers.X-Tenant", False),
        ("setting targets.cms.headers.X-Tenant", False),
        ("header x-release of read", True),
        ("setting steps.read.headers.Accept", True),
        ("status", True),
    ],
)
async def test_a_change_gives_the_values_only_of_a_harmless_header(world, what, shown):
    await world.configure().play("5")
    [incident] = world.incidents
    alert = replace(incident.latest_alert, changes=(Change(what, "v41", "v42"),))
    [words] = changes_in_brief(incident, alert)
    assert (what in words, "v41" in words, "v42" in words) == (True, shown, shown)


def test_a_page_names_a_header_that_changed_or_failed_a_check_without_its_value(project, server):
    headers = {"x-debug": "first", "x-state": "fine", "x-release": "v41"}
    site, chat = server(lambda _: Answer(200, "", dict(headers))), server(Answer())
    probe = {"name": "home", "kind": "http", "url": site.url, "every": "300ms"}
    probe["expect"] = {"headers": {"x-state": "fine"}}
    project.write({"probes": [probe], "notify": f"json://127.0.0.1:{chat.port}"})
    with project.serve() as served:
        eventually(lambda: len(served.runs()) >= 2)
        headers.update({"x-debug": "ann-at-home", "x-state": "bob-at-work", "x-release": "v42"})
        told = eventually(lambda: chat.requests)[0].json["message"]
        told += served.http.get("/metrics").text
    assert all(each in told for each in ("x-debug", "x-state", "v42"))
    assert not any(each in told for each in ("ann-at-home", "bob-at-work"))


async def test_a_pager_that_missed_a_recovery_is_told_of_it_before_the_return(world):
    await world.configure().play("5")
    world.down = {PAGER}
    await world.play(".5")
    world.down = set()
    await world.play("55")

    assert [message.good_news for message in world.messages(PAGER)] == [False, True, False]
    assert len(world.pager_alerts()) == 1


async def test_a_replica_that_has_not_loaded_a_new_probe_leaves_its_alerts_to_the_others(world):
    world.configure({"name": "old"}, {"name": "new"}).run("5", "new")

    await world.configure({"name": "old"}).tell()
    assert world.sent == []

    await world.configure({"name": "old"}, {"name": "new"}).tell()
    assert len(world.messages()) == len(world.pager_alerts()) == 1
