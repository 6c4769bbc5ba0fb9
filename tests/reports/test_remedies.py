"""Coverage says what to change, and the change works."""

import json
import re

import pytest
import yaml
from typer.testing import CliRunner

from tests.reports.test_coverage import HOME, NOW, judged, promised
from tests.support.cms import cycle
from tests.support.servers import Answer
from watcher.cli.main import app
from watcher.monitoring.muting import Silence

JOB = {"name": "job", "kind": "heartbeat", "cron": "0 4 * * *", "grace": "6h"}


@pytest.mark.parametrize(
    ("probe", "within", "keys"),
    [
        (HOME, "5m", {"every": "3m"}),
        (HOME | {"alert_after": 3}, "10m", {"every": "2m"}),
        (HOME | {"alert_after": 30}, "5m", {"alert_after": "1", "every": "3m"}),
        (HOME, "2m", {"every": "20s", "timeout": "10s"}),
        (HOME | {"every": None, "cron": "0 9 * * 1-5"}, "1h", {"every": "45m"}),
        (JOB, "26h", {"grace": "1h"}),
        (JOB, "1h", {}),
        (HOME, "1m", {}),
    ],
)
def test_each_remedy_for_a_slow_promise_covers_it(project, probe, within, keys):
    slow = judged(promised(project, probe, detect_within=within))
    told = dict(re.findall(r"`(\w+): (\w+)`", slow.remedy))
    assert (slow.state, told) == ("too_slow", keys)
    if keys:
        changed = probe | keys | ({"cron": None} if "every" in keys else {})
        assert judged(promised(project, changed, detect_within=within)).state == "covered"
    [longer] = re.findall(r"`detect_within` to (\w+)", slow.remedy)
    assert judged(promised(project, probe, detect_within=longer)).state == "covered"


def test_a_cycle_gets_a_remedy_that_allows_for_its_watch(project, cms):
    probe, top = cycle(every="1h"), {"targets": cms.targets}
    slow = judged(promised(project, probe, top=top, detect_within="15m"))
    told = dict(re.findall(r"`(\w+): (\w+)`", slow.remedy))
    assert judged(promised(project, probe | told, top=top, detect_within="15m")).state == "covered"


def test_a_paused_or_silenced_probe_has_a_remedy_and_a_covered_one_none(project):
    paused = judged(promised(project, HOME | {"paused": True}))
    assert paused.record()["remedy"] == "set `paused: false` on home"
    silence = Silence(id=7, probe="h*", reason="moving", starts_at=NOW, ends_at=NOW + 60)
    config = promised(project, HOME)
    assert "`watcher silence --end 7`" in judged(config, silenced=[silence]).remedy
    assert judged(config).remedy is None


@pytest.mark.parametrize("other", [{"every": "1h"}, {"alert_after": 3}, {"paused": True}])
def test_one_remedy_covers_two_slow_probes(project, other):
    probes = {"home": HOME, "shop": HOME | {"name": "shop"} | other}
    remedy = judged(promised(project, *probes.values(), detect_within="5m")).remedy
    faster = dict(probes)
    for settings, names in re.findall(r"((?:`\w+: \w+`(?: and )?)+) on (\w+(?:, shop)?)", remedy):
        for name in names.split(", "):
            faster[name] = faster[name] | yaml.safe_load(
                settings.replace(" and ", "\n").replace("`", "")
            )
    assert judged(promised(project, *faster.values(), detect_within="5m")).state == "covered"
    [longer] = re.findall(r"`detect_within` to (\w+)", remedy)
    resumed = [probe | {"paused": False} for probe in probes.values()]
    assert judged(promised(project, *resumed, detect_within=longer)).state == "covered"


def test_the_remedy_for_a_probe_that_has_never_passed_covers_it(project, server):
    promised(project, HOME | {"url": server(lambda _: Answer(200, "hello")).url})

    def watcher(*words):
        places = ["-c", str(project.config_path), "--db", str(project.db)]
        return CliRunner().invoke(app, [*words, *places], catch_exceptions=False).stdout

    for command in re.findall(
        r"`watcher (.*?)`", json.loads(watcher("coverage", "--json"))["remedy"]
    ):
        watcher(*command.split())
    assert json.loads(watcher("coverage", "--json"))["state"] == "covered"
