"""The dashboards, the rules and the manual against a real Prometheus that scrapes the demo."""

import json
import re
import ssl
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import httpx
import pytest
import trustme
import yaml

from tests.dashboards.grafana import BOARDS, PANELS, VARIABLES, choices, drawn, filled
from tests.dashboards.names import Names
from tests.support.alertmanager import ROUTING
from tests.support.programs import eventually
from tests.support.project import ROOT, Project
from tests.support.prometheus import RULES, prometheus, shipped_rules
from tests.support.servers import Answer, free_port, serving
from watcher.monitoring.own_alerts import Condition, follow
from watcher.store import outbox
from watcher.store.connect import connect

pytestmark = [pytest.mark.timeout(400), pytest.mark.xdist_group("scrape")]

FAULTS = (
    "json-fenced",
    "image-refused",
    "missed-job",
    "bad-deploy",
)  # and the demo's own stale read
EMPTY = {"on-call: 10 Overdue probes": "a watcher that works has none"}


def open_already(project, rule, subject, probe=None):
    condition = Condition(rule=rule, subject=subject, probe=probe, title=subject, seen="earlier")
    with closing(connect(str(project.db))) as database, database.writing() as connection:
        outbox.put_own(connection, follow({}, [condition], time.time()))


def what_the_demo_lacks(stack, folder):
    """A second watcher, with a certificate, a paused probe, labels and a review.

    It also has a deadman, a silenced promise, a script that warns, and a parent whose fault comes
    and goes, and then stays. Two of its own alerts were open before it started.
    """
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    site = stack.enter_context(serving(Answer(), tls=context))
    probe = {"kind": "http", "target": "site", "url": "/", "labels": {"team": "web"}}
    statuses = iter([500, 200, 500, 200])
    gateway = stack.enter_context(serving(lambda _: Answer(next(statuses, 500))))
    parent = probe | {"name": "gateway", "url": gateway.url, "every": "500ms"}
    others = [
        {key: value for key, value in parent.items() if key != "target"},
        probe | {"name": "behind", "depends_on": "gateway"},
        {"name": "warns", "kind": "command", "command": ["false"], "every": "5s"},
    ]
    config = {
        "targets": {"site": {"base_url": site.url, "tls": {"ca": "ca.pem"}}},
        "probes": [probe | {"name": "secure"}, probe | {"name": "resting", "paused": True}],
        "promises": [{"name": "quiet", "probes": "warns"}, {"name": "dark", "probes": "resting"}],
        "deadman": stack.enter_context(serving(Answer())).url,
        "review": {"cron": "0 9 * * 1", "folder": "reviews"},
    }
    config["probes"] += others
    project = Project(folder).write(config)
    open_already(project, "WatcherPromiseUncovered", "dark")
    open_already(project, "WatcherProbeOverdue", "resting", probe="resting")
    served = stack.enter_context(project.serve())
    silence = {"probe": "warns", "for": "1h", "reason": "to be listed"}
    served.http.post("/api/v1/silences", json=silence).raise_for_status()
    return served.url


def pattern(*urls):
    return "|".join(url.removeprefix("http://") for url in urls)


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    """Prometheus also scrapes a dead watcher, and two replicas that serve what `copied` holds."""
    folder, address, copied = tmp_path_factory.mktemp("demo"), f"127.0.0.1:{free_port()}", [""]
    demo, log = f"http://{address}", folder / "demo.log"
    with ExitStack() as stack:
        enter = stack.enter_context
        enter(Project(folder).start("demo", "--listen", address, "--for", "400s", log=log))
        second = what_the_demo_lacks(stack, tmp_path_factory.mktemp("second"))
        dead = enter(serving(Answer(503))).url
        replicas = [enter(serving(lambda _: Answer(200, copied[0]))).url for _ in range(2)]
        urls = [demo, second, dead, *replicas]
        scraper = enter(prometheus(folder / "prometheus", *urls, rule_files=[RULES]))
        http = enter(httpx.Client(base_url=demo, trust_env=False, timeout=30))

        site = eventually(lambda: re.search(r"Practice site +(\S+)\n", log.read_text()), 90)[1]
        eventually(lambda: scraper.query('watcher_probe_success{probe="backup"} == 1'), 90)
        for fault in FAULTS:
            http.put(f"{site}/faults/{fault}").raise_for_status()
        silence = {"probe": "home", "for": "1h", "reason": "to be listed"}
        http.post("/api/v1/silences", json=silence).raise_for_status()

        live = pattern(demo, second)

        def empty():
            targets = ((name, x) for name, panel in PANELS.items() for x in panel["targets"])
            return {name for name, x in targets if not drawn(scraper, x, watcher=live)}

        give_up = time.monotonic() + 150
        while (lacking := empty() - EMPTY.keys()) and time.monotonic() < give_up:
            time.sleep(1)
        eventually(lambda: scraper.query('watcher_incident_open{watcher_round="2"}'), 60)
        copied[0] = http.get("/metrics").text
        eventually(lambda: scraper.value("count(watcher_build_info)") == 4)
        series = scraper.api("series", **{"match[]": '{job="watcher", __name__!~".*:.*"}'})
        # Nothing here drifts, and Prometheus drops a label that is empty.
        assert 'drift=""' in copied[0]
        series.append({"__name__": "watcher_incident_info", "drift": ""})
        yield SimpleNamespace(
            scraper=scraper,
            http=http,
            lacking=lacking,
            live=live,
            dead=dead,
            replicas=replicas,
            names=Names(series),
        )


def test_every_panel_has_data(stage):
    assert stage.lacking == set()
    assert EMPTY.keys() <= PANELS.keys()


def test_a_mark_is_an_annotation_and_reaches_the_alert_that_follows_it(stage):
    for board in BOARDS.values():
        [annotation] = board["annotations"]["list"]
        [(labels, value)] = stage.scraper.query(filled(annotation["expr"], watcher=stage.live))
        assert labels == {"mark": "deploy v42", "probes": "hours"}
        assert value / 1000 == pytest.approx(time.time(), abs=600)
    alerts = stage.scraper.api("alerts")["alerts"]
    said = {each["labels"].get("probe"): each["annotations"].get("changes") for each in alerts}
    assert 'after the mark "deploy v42"; header x-release: v41 → v42' in said["hours"]


def test_every_variable_has_choices(stage):
    found = {name: choices(stage.scraper, each) for name, each in VARIABLES.items()}

    assert all(found.values()), found
    assert str(stage.http.base_url) in found["on-call: pages"]
    assert {"articles", "invoice"} & set(found["stale-reads: probe"]) == {"articles"}
    assert {"articles", "invoice"} & set(found["generation: probe"]) == {"invoice"}


def test_a_dead_watcher_shows_as_down_and_as_nothing_else(stage):
    shown = {
        name: [value for _, value in found]
        for name, panel in PANELS.items()
        for target in panel["targets"]
        if (found := stage.scraper.query(filled(target["expr"], watcher=pattern(stage.dead))))
    }

    assert shown == {f"{board}: 1 Watchers down": [1] for board in BOARDS}


def test_two_replicas_give_the_figures_of_one(stage):
    now = time.time()

    def figures(query, *replicas):
        query = filled(query, watcher=pattern(*replicas))
        found = stage.scraper.api("query", query=query, time=now)["result"]
        return {
            json.dumps(each["metric"]): float(each["value"][1])
            for each in found
            if "instance" not in each["metric"]  # such a line is about one replica
        }

    def differs(query):
        return figures(query, *stage.replicas) != pytest.approx(figures(query, stage.replicas[0]))

    # Each replica is scraped at its own moment, which shows in how late a probe is.
    panels = {name: panel for name, panel in PANELS.items() if "overdue" not in name.lower()}
    assert [n for n, panel in panels.items() for x in panel["targets"] if differs(x["expr"])] == []
    assert differs('sum(watcher_runs_total{instance=~"$watcher"})')


def test_legends_and_links_use_labels_that_are_there_and_lead_to_pages(stage):
    paths = {x["url"] for board in BOARDS.values() for x in board["links"] if "url" in x}
    demo = pattern(str(stage.http.base_url))
    for name, panel in PANELS.items():
        (link,) = panel["fieldConfig"]["defaults"]["links"]
        for target in panel["targets"]:
            for labels in drawn(stage.scraper, target, watcher=demo)[:1]:
                legend = re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))
                assert set(legend) <= labels.keys(), name
                paths.add(re.sub(r"\$\{__[\w.]+\.(\w+)\}", r"{\1}", link["url"]).replace(
                    "${pages:raw}", "").format_map(labels))  # fmt: skip
    for alert in stage.scraper.api("alerts")["alerts"]:
        if alert["labels"].get("instance") == demo:
            paths |= {x for x in alert["annotations"].values() if x.startswith("http://")}

    assert any("/evidence?layer=" in path for path in paths)
    for path in paths:
        page = stage.http.get(path.replace("${pages:raw}", ""), follow_redirects=True)
        assert page.status_code == 200, path


def test_every_rule_can_be_evaluated(stage):
    (group,) = stage.scraper.api("rules")["groups"]

    assert [x for x in group["rules"] if x["health"] != "ok"] == []


def test_the_queries_name_only_what_is_scraped(stage):
    for rule in shipped_rules():
        used = re.findall(r"\$labels\.(\w+)", str(rule.get("annotations")))
        assert stage.names.unknown_in_query(rule["expr"], used) == set(), rule
    for name, panel in PANELS.items():
        for target in panel["targets"]:
            assert stage.names.unknown_in_query(target["expr"]) == set(), name


def test_the_routing_names_only_labels_that_alerts_have(stage):
    text, routing = ROUTING.read_text(), yaml.safe_load(ROUTING.read_text())
    used = {*re.findall(r"'(\w+)=", text), *routing["route"]["group_by"]} - {"..."}
    used |= {label for rule in routing["inhibit_rules"] for label in rule["equal"]}

    assert used <= stage.names.labels_in("ALERTS watcher:incident")


def test_the_manual_and_the_samples_name_only_what_is_scraped(stage):
    files = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("alerts/*")]
    texts = {file.name: file.read_text().replace("=%q", '=""') for file in files}
    unknown = {name: stage.names.unknown_in_text(text) for name, text in texts.items()}

    assert {name: found for name, found in unknown.items() if found} == {}


def test_the_table_of_metrics_gives_each_its_own_labels(stage):
    text = (ROOT / "docs/metrics.md").read_text()
    rows = re.findall(r"^\| (`watcher_[^|]*)\|([^|]*)\|[^|]*\|$", text, re.MULTILINE)

    assert rows
    for names, labels in rows:
        for name in re.findall(r"watcher_\w+", names):
            listed = set(re.findall(r"`(\w+)`", labels.replace("your `labels`", "")))
            assert listed <= stage.names.labels[name], name


@pytest.mark.parametrize(
    ("query", "unknown"),
    [
        ("watcher_run_total", "watcher_run_total"),
        ("watcher:incidents", "watcher:incidents"),
        ('watcher_runs_total{layer="job"}', "watcher_runs_total{layer}"),
        ('watcher_runs_total{outcome="failed"}', "failed"),
        ("sum by (prob) (watcher_runs_total)", "prob"),
    ],
)
def test_a_misspelt_name_is_found(stage, query, unknown):
    assert stage.names.unknown_in_query(query) == {unknown}
