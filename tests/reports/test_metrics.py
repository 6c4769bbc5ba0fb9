"""The text of /metrics, whose lines are kept between scrapes."""

import gzip
from dataclasses import replace

import pytest
from prometheus_client import exposition, parser
from prometheus_client.openmetrics import parser as open_parser

from tests.support.cms import cycle
from tests.support.runs import made_run
from tests.support.snapshots import made_snapshot
from watcher.monitoring.muting import Silence
from watcher.monitoring.state import ProbeState, after_run
from watcher.reports.metrics import Exposition

HOSTILE = 'a"} 1\nwatcher_probe_success{probe="x\\n\\ é # \r\t\\'
HOME = {"name": "home", "kind": "http", "url": "http://127.0.0.1:1/"}
JOB = {"name": "job", "kind": "heartbeat", "grace": "1m"}
PARSERS = {"text/plain": parser, "application/openmetrics-text; version=1.0.0": open_parser}


@pytest.fixture
def snapshot(project):
    probes = [HOME | {"labels": {"team": HOSTILE}}, JOB, cycle()]
    project.write({"targets": {"cms": {"base_url": HOME["url"]}}, "probes": probes})
    states = {probe["name"]: after_run(ProbeState(), made_run(100)) for probe in probes}
    return made_snapshot(project.load(), 200, states)


def scraped(kept, snapshot, accept="text/plain"):
    text = kept.render(snapshot, exposition.choose_encoder(accept)[0]).decode()
    families = PARSERS[accept].text_string_to_metric_families(text)
    return [s for family in families for s in family.samples if s.name.startswith("watcher_")]


def test_both_formats_parse_alike_and_a_hostile_label_survives(snapshot):
    kept = Exposition()
    plain, open_metrics = (scraped(kept, snapshot, accept) for accept in PARSERS)
    assert plain == open_metrics
    assert [each.labels["team"] for each in plain if "team" in each.labels] == [HOSTILE]
    assert {each.labels.get("probe") for each in plain} == {"home", "job", "p", None}


def test_kept_lines_follow_each_change(project, snapshot):
    failed = after_run(snapshot.states["home"], made_run(150, "timeout"))
    silence = Silence(probe="home", reason="work", starts_at=0, ends_at=999)
    changes = [
        {"states": snapshot.states | {"home": failed}},
        {"muting": replace(snapshot.muting, silences=[silence])},
        {"muting": snapshot.muting},
        {"pings_refused": {"job": 3}},
        {"config": project.write({"probes": [HOME | {"paused": True}, JOB]}).load()},
    ]
    kept = Exposition()
    before = scraped(kept, snapshot)
    for change in changes:
        snapshot = replace(snapshot, **change)
        after = scraped(kept, snapshot)
        assert before != after == scraped(Exposition(), snapshot), change
        before = after
    assert "p" not in {each.labels.get("probe") for each in after}


def test_the_gzipped_page_is_the_plain_one(snapshot):
    def own_lines(text):
        return [line for line in text.splitlines() if not line.startswith(b"process_")]

    kept, encode = Exposition(), exposition.choose_encoder("text/plain")[0]
    packed = kept.render(snapshot, encode, gzipped=True)
    assert own_lines(gzip.decompress(packed)) == own_lines(kept.render(snapshot, encode))
