"""Drift and what changed, from real replies to incidents."""

import itertools
import time

import pytest

from tests.support.people import ON_CALL
from tests.support.recording import recording
from tests.support.servers import Answer
from watcher.monitoring.entries import MarkEntry
from watcher.monitoring.messages import Composer
from watcher.monitoring.notices import News, Notice, topics_of
from watcher.store import drifts, incidents, marking, runs


class Site:
    """It has a release, a cache that comes and goes, and an id on each reply."""

    def __init__(self):
        self.status, self.body, self.headers = 200, {"total": 1}, {"x-release": "v40"}
        self._count = itertools.count()

    def __call__(self, seen):
        number = next(self._count)
        varying = {"x-cache": "HIT" if number % 3 else "MISS", "x-ticket": f"t{number}"}
        return Answer(self.status, self.body, self.headers | varying)


@pytest.fixture
def site(server):
    made = Site()
    url = server(made).url
    probe = {"name": "p", "kind": "http", "url": url, "expect": {"json": {"$.total": 1}}}
    made.config = lambda **keys: {"probes": [probe | keys]}
    return made


async def good_runs(watch, count):
    for _ in range(count):
        await watch.run()


def changes(incident):
    return [(each["what"], each["from"], each["to"]) for each in incident.record()["changes"]]


def message(watch, incident):
    composer = Composer(watch.recorder.config.probes, lambda _: [], None, 4000, len)
    return composer.compose([Notice(list(topics_of(incident))[-1], News.OPENED)])


async def mark(watch, text, at, **more):
    entry = MarkEntry(text=text, **more)
    await watch.runner.store.write(lambda c: marking.set_mark(c, entry, ON_CALL, at))


async def test_an_incident_leads_with_what_changed_and_not_with_what_varies(project, site):
    async with recording(project, site.config(alert_after=2)) as watch:
        await good_runs(watch, 8)
        site.headers["x-release"] = "v41"
        await good_runs(watch, 3)
        await mark(watch, "last week", watch.now - 7 * 86400)
        await mark(watch, "elsewhere", watch.now, probe="other-*")
        await mark(watch, "deploy v42", watch.now - 29, url="https://ci.example.com/42")
        site.headers["x-release"], site.body = "v42", {"sum": {"value": 1}}
        await watch.run(seconds=2)
        site.headers["x-release"] = "v43"
        await watch.run()
        [incident] = await watch.incidents()
        assert changes(incident) == [
            ("mark", None, "deploy v42"),
            ("header x-release", "v41", "v42"),
            ("JSON $.total", "number", None),
            ("JSON $.sum", None, "object"),
            ("time for first_byte", "0.1 s", "2 s"),
        ]
        assert message(watch, incident)[1].splitlines()[1:3] == [
            'Changed: first seen 30 s after the mark "deploy v42"',
            "Changed: header x-release: v41 → v42",
        ]
        await mark(watch, "set once the rollout had ended", watch.now + 60)
        assert "1 s before the mark" in (await watch.incidents())[0].changes_in_words[1]


async def test_an_incident_that_returns_has_the_changes_of_its_return(project, site):
    async with recording(project, site.config()) as watch:
        await good_runs(watch, 6)
        for status in (503, 500):
            site.status = status
            await watch.run()
            assert changes((await watch.incidents())[0]) == [("status", "200", str(status))]
            site.status = 200
            await watch.run()


async def test_the_probes_own_settings_are_a_change_and_its_secrets_are_not_shown(project, site):
    site.headers = {"x-echo": "one-secret-word"}
    project.env = {"API_TOKEN": "one-secret-word"}
    headers = {"authorization": "Bearer ${API_TOKEN}"}
    async with recording(project, site.config(headers=headers)) as watch:
        await good_runs(watch, 6)
        project.env["API_TOKEN"] = site.headers["x-echo"] = "another-secret-word"
        await watch.reload(site.config(headers=headers, expect={"json": {"$.total": 2}}))
        await watch.run()
        [incident] = await watch.incidents()
    assert changes(incident) == [("setting expect.json.$.total.equals", "1", "2")]
    assert b"secret-word" not in b"".join(f.read_bytes() for f in project.folder.glob("*.db*"))


async def test_a_key_that_is_an_id_is_no_change(project, site):
    async with recording(project, site.config()) as watch:
        for number in range(3):
            site.body = {"total": 1 if number < 2 else 2, f"964ebeb{number}": 1}
            await watch.run()
        assert [changes(each) for each in await watch.incidents()] == [[]]


async def test_no_reply_is_one_change(project, server):
    answers = iter([Answer(200, {"a": 1})] * 3)
    url = server(lambda _: next(answers, None)).url
    async with recording(project, {"probes": [{"name": "p", "kind": "http", "url": url}]}) as watch:
        await good_runs(watch, 4)
        assert changes((await watch.incidents())[0]) == [("status", "200", "no reply")]


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.program)])
def either_database(request, project):
    if request.param == "postgres":
        project.db = request.getfixturevalue("postgres_url")


async def test_a_slowdown_is_one_warning_across_restarts_until_it_is_accepted(
    project, site, either_database
):
    async with recording(project, site.config(), time.time() - 9 * 3600) as watch:
        await watch.run(50, every=300)
    site.headers["x-release"] = "v41"
    async with recording(project, site.config(), began := watch.now) as watch:
        await watch.run(6, seconds=0.6, every=300)
        assert await watch.incidents() == []
    async with recording(project, site.config(), watch.now) as watch:
        await watch.run(30, seconds=0.6, every=300)
        [incident] = await watch.incidents()
        assert (incident.reason, incident.layer, incident.severity) == (
            "drifted",
            "trend",
            "warning",
        )
        assert (incident.last_good_at, incident.first_bad_at) == (began, began + 300)
        assert [(d.series, d.usual, d.now) for d in incident.drifts] == [
            ("duration", pytest.approx(0.1, 0.01), pytest.approx(0.6, 0.01))
        ]
        assert ("header x-release", "v40", "v41") in changes(incident)
        title, body = message(watch, incident)
        assert title == "WARNING p: drifted (trend)"
        assert "duration is 0.6 s, usually 0.1 s, since" in body
        assert (watch.state.runs, watch.state.failures) == ({"pass": 86}, {})
        assert watch.state.trends["duration"].ratio == 6
        assert await watch.runner.store.read(lambda c: runs.evidence_of(c, incident.run_id))

        await watch.runner.store.write(lambda c: drifts.accept(c, ["p"], ON_CALL, time.time()))
        await watch.run(20, seconds=0.6, every=300)
        assert [each.resolved_by for each in await watch.incidents()] == ["accept"]


async def drifted(watch):
    await watch.run(40)
    await watch.run(12, seconds=1)


@pytest.mark.parametrize(
    ("keys", "resolved_by"),
    [
        ({"query": {"all": 1}}, "config"),
        ({"drift": False}, "config"),
        ({"drift": {"min_ratio": 100}}, "config"),
        ({"drift": {"min_ratio": 2}}, None),
        ({"timeout": "9s", "expect": {"status": 200}, "labels": {"a": "b"}}, None),
    ],
)
async def test_another_request_starts_afresh_and_another_check_does_not(
    project, site, keys, resolved_by
):
    async with recording(project, site.config()) as watch:
        await drifted(watch)
        await watch.reload(site.config(**keys))
        await watch.run(60, seconds=1)
        assert [each.resolved_by for each in await watch.incidents()] == [resolved_by]


async def test_a_drift_that_is_resolved_by_hand_opens_again_and_one_that_ends_resolves(
    project, site
):
    async with recording(project, site.config()) as watch:
        await drifted(watch)
        await watch.runner.store.write(lambda c: incidents.resolve(c, 1, ON_CALL, time.time()))
        await watch.run(seconds=1)
        await watch.run(12)
        assert [each.resolved_by for each in await watch.incidents()] == ["person", "probe"]
        ended_by = (await watch.incidents())[-1].resolving_run_id
        assert await watch.runner.store.read(lambda c: runs.evidence_of(c, ended_by))


@pytest.mark.parametrize(
    ("defaults", "own", "severities"),
    [
        ({"drift": False}, {}, []),
        ({"drift": {"min_ratio": 20}}, {"drift": {"severity": "critical"}}, []),
        ({"drift": {"severity": "critical"}}, {}, ["critical"]),
        ({}, {"severity": "info"}, ["info"]),
    ],
)
async def test_its_settings(project, site, defaults, own, severities):
    async with recording(project, site.config(**own) | {"defaults": defaults}) as watch:
        await drifted(watch)
        assert [each.severity for each in await watch.incidents()] == severities


@pytest.mark.parametrize(("alert_after", "layer"), [(1, "service"), (3, "trend")])
async def test_failures_drift_only_where_they_open_no_incident(project, site, alert_after, layer):
    async with recording(project, site.config(alert_after=alert_after)) as watch:
        await watch.run(100)
        for site.status in [500, 200, 200] * 12:
            await watch.run()
        assert [each.layer for each in await watch.incidents()] == [layer]


async def test_a_swapped_model_is_news_behind_an_acknowledged_slowdown(project, server):
    said = {"model": "large-1"}
    choice = {"message": {"role": "assistant", "content": "Paris"}, "finish_reason": "stop"}
    url = server(lambda _: Answer(200, said | {"choices": [choice]})).url
    probe = {"name": "p", "kind": "generation", "api": "openai-chat", "base_url": url}
    async with recording(project, {"probes": [probe | {"model": "m", "prompt": "?"}]}) as watch:
        await drifted(watch)
        await watch.runner.store.write(lambda c: incidents.acknowledge(c, 1, ON_CALL, time.time()))
        said["model"], watch.now = "small-2", time.time()
        await watch.run(20, seconds=1)
        [incident] = await watch.incidents()
    assert (incident.acknowledged_at, [a.occasion for a in incident.alerts]) == (
        None,
        ["opened", "further"],
    )
    assert 'model is "small-2", usually "large-1"' in message(watch, incident)[1]


@pytest.mark.parametrize("learnt_by_an_earlier_release", [False, True])
async def test_another_targets_password_does_not_cost_a_probe_its_baseline(
    project, site, monkeypatch, learnt_by_an_earlier_release
):
    config = site.config(query={"blog": "wordpress"})
    with_password = config | {"targets": {"db": {"redis": "redis://:wordpress@db/0"}}}
    with monkeypatch.context() as earlier:
        if learnt_by_an_earlier_release:
            earlier.setattr("watcher.config.load.redactors_for_hashes", lambda *_: {})
            config = with_password
        async with recording(project, config) as watch:
            await watch.run(40)
    async with recording(project, with_password, watch.now) as watch:
        await watch.run(12, seconds=1)
        assert [each.reason for each in await watch.incidents()] == ["drifted"]


@pytest.fixture
def provider(server):
    said = {"model": "A"}
    choice = {"message": {"role": "assistant", "content": "Paris"}, "finish_reason": "stop"}
    url = server(lambda _: Answer(200, said | {"choices": [choice]})).url
    probe = {"name": "p", "kind": "generation", "api": "openai-chat", "base_url": url}
    return said, {"probes": [probe | {"model": "m", "prompt": "?"}]}


async def test_a_third_model_is_a_new_alert_with_its_own_date_and_changes(project, provider):
    said, config = provider
    async with recording(project, config) as watch:
        for said["model"] in "AB":
            await watch.run(20)
        await watch.runner.store.write(lambda c: incidents.acknowledge(c, 1, ON_CALL, time.time()))
        for said["model"], runs_in_a_row in (("X", 4), ("B", 20)):
            await watch.run(runs_in_a_row)
        assert (await watch.incidents())[0].acknowledged_at
        await mark(watch, "new router", watch.now)
        said["model"], changed_at = "C", watch.now + 1
        await watch.run(5)
        [incident] = await watch.incidents()
        [drift], [_, alert] = incident.drifts, incident.alerts
        assert (drift.usual, drift.now, drift.began_at) == ("A", "C", changed_at)
        assert (incident.acknowledged_at, alert.summary) == (None, drift.words)
        assert [(c.before, c.after) for c in alert.changes] == [(None, "new router"), ("B", "C")]

        for said["model"] in "BCB":
            await watch.run(6)
        [incident] = await watch.incidents()
        assert (len(incident.alerts), incident.drifts[0].now) == (2, "B")


@pytest.mark.parametrize("marked_in_time", [True, False])
async def test_the_alert_for_an_outage_names_the_deploy_before_it(project, site, marked_in_time):
    async with recording(project, site.config(), time.time() - 3600) as watch:
        await good_runs(watch, 6)
        await mark(watch, "old deploy", watch.now)
        for site.status in [500, 200, 200] * 4:
            await watch.run()
        deployed_at = time.time()
        if marked_in_time:
            await mark(watch, "deploy v42", deployed_at)
        site.status, site.headers["x-release"] = 500, "v42"
        for _ in range(8):
            await watch.run()
        if not marked_in_time:
            await mark(watch, "deploy v42", deployed_at)
        [incident] = await watch.incidents()
    first, reopening, outage = incident.record()["alerts"]
    assert reopening["changes"] == first["changes"]
    assert [change["to"] for change in first["changes"]] == ["old deploy", "500"]
    assert [change["to"] for change in outage["changes"]] == ["deploy v42", "500", "v42"]
    assert 'after the mark "deploy v42"' in message(watch, incident)[1]


@pytest.mark.parametrize(("earlier", "named"), [(3, True), (5, True), (6, False)])
async def test_a_header_that_changed_shortly_before_is_named(project, site, earlier, named):
    async with recording(project, site.config()) as watch:
        await good_runs(watch, 8)
        site.headers["x-release"] = "v41"
        await good_runs(watch, earlier)
        site.body = {"total": 2}
        await watch.run()
        [incident] = await watch.incidents()
    header = {"what": "header x-release", "from": "v40", "to": "v41", "runs_earlier": earlier}
    assert incident.record()["changes"] == [header] * named
    assert (f"v40 → v41 ({earlier} runs earlier)" in message(watch, incident)[1]) is named
