"""A fault that goes on while `classify` changes."""

import pytest

from tests.support.people import ON_CALL
from tests.support.recording import recording
from tests.support.servers import Answer
from watcher.monitoring.notices import topics_of
from watcher.store import incidents


def rule(reason, layer, **when):
    return {"reason": reason, "layer": layer, "when": when or {"status": 409}}


@pytest.fixture
def site(server):
    class Site:
        answer = Answer(200, "fine")

        def config(self, *rules, **keys):
            probe = {"name": "p", "kind": "http", "url": url, "every": "1m", "drift": False}
            return {"probes": [probe | keys], "classify": list(rules)}

    url = server(lambda _: found.answer).url
    return (found := Site())


def story(incident):
    times = incident.last_good_at, incident.first_bad_at, incident.detected_at
    return (
        incident.id,
        times,
        incident.acknowledged_at,
        [(t.id, t.key) for t in topics_of(incident)],
    )


async def test_it_is_the_same_incident_as_a_rule_is_added_edited_and_removed(project, site):
    async with recording(project, site.config()) as watched:
        await watched.run()
        site.answer = Answer(409, "locked")
        await watched.run(3)
        before = await watched.runner.store.write(
            lambda c: incidents.acknowledge(c, 1, ON_CALL, 5.0)
        )
        for rules, name in [
            ([rule("locked", "contract")], ("locked", "contract")),
            ([rule("index_locked", "contract")], ("index_locked", "contract")),
            ([rule("index_locked", "service")], ("index_locked", "service")),
            ([], ("unexpected_status", "unknown")),
        ]:
            await watched.reload(site.config(*rules))
            await watched.run(12)
            [incident] = await watched.incidents()
            assert (incident.reason, incident.layer) == name
            assert (incident.resolved_at, incident.reasons) == (None, [name[0]])
            assert story(incident) == story(before)
        assert incident.history.failures == 3 + 4 * 12
        assert "unexpected_status (unknown) is now locked (contract)" in incident.notes[0].text
        site.answer = Answer(200, "fine")
        await watched.run(3)
        assert [each.resolved_by for each in await watched.incidents()] == ["probe"]


async def test_under_the_same_rules_another_failure_is_another_incident(project, site):
    async with recording(project, site.config(rule("locked", "service"))) as watched:
        for status in (410, 409):
            site.answer = Answer(status, "no")
            await watched.run(3)
        assert [each.reason for each in await watched.incidents()] == [
            "unexpected_status",
            "locked",
        ]


async def test_it_moves_past_a_later_incident_of_its_new_layer(project, site):
    async with recording(project, site.config()) as watched:
        for status in (409, 503, 409):
            site.answer = Answer(status, "no")
            await watched.run(3)
        await watched.reload(site.config(rule("locked", "service")))
        await watched.run(3)
        found = [(each.reasons, each.resolved_by) for each in await watched.incidents()]
        assert found == [(["locked"], None), (["server_error"], "probe")]


async def test_it_does_not_recover_by_joining_an_open_incident(project, site):
    async with recording(project, site.config(resolve_after=5)) as watched:
        for status in (503, 409):
            site.answer = Answer(status, "no")
            await watched.run()
        await watched.reload(site.config(rule("locked", "service"), resolve_after=5))
        await watched.run(6)
        found = [(each.reasons, each.resolved_by) for each in await watched.incidents()]
        assert found == [(["server_error", "locked"], None), (["unexpected_status"], "config")]


async def test_a_later_alert_keeps_its_name_at_the_pager(project, site):
    async with recording(project, site.config(rule("gone", "unknown", status=410))) as watched:
        for status in (410, 409):
            site.answer = Answer(status, "no")
            await watched.run()
        [before] = await watched.incidents()
        await watched.reload(site.config(rule("locked", "unknown")))
        await watched.run()
        [renamed] = await watched.incidents()
        assert (renamed.reasons, story(renamed)) == (["gone", "locked"], story(before))
        site.answer = Answer(418, "no")
        await watched.run()
        [incident] = await watched.incidents()
        assert len({each.id for each in topics_of(incident)}) == 3
