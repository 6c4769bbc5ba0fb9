"""The overview and the review, on a fortnight of history: 5 million runs of 10,000 probes."""

import json
import random
import time
from contextlib import closing
from statistics import median

from sqlalchemy import insert

from tests.support.project import Project
from tools.benchmarks.rig import nginx, report
from tools.benchmarks.throughput import WARM_UP
from watcher.config.load import load
from watcher.model.reasons import LAYER_OF, Outcome
from watcher.model.run import RecordedFault, Run, Trigger
from watcher.model.verdict import Check, Window
from watcher.monitoring.state import ProbeState
from watcher.store import incidents, runs, states, tables, uptimes
from watcher.store.connect import connect

RUNS = 5_000_000
NAMES = [f"p-{n:05}x{n % 10}" for n in range(10_000)]
SPAN = 14 * 86400
CHECKS = (Check("status", True, 200, 200), Check("$.state", True, "ready", "ready"))
FAULTS = [
    ("timeout", "no reply within 30 s"),
    ("server_error", "status 503 (expected 2xx)"),
    ("unexpected_status", 'status 409 with "index {} is being rebuilt" (expected 2xx)'),
    ("stale_read", "read still returned the object after delete"),
]
STREAK = 5


def write_config(path, names, url):
    probe = {"name": "p-{{ n }}", "kind": "http", "every": "1m", "url": url}
    probe["matrix"] = {"n": [name[2:] for name in names]}
    promises = [
        {"name": f"group-{n}", "tolerance": "tolerated", "objective": "99%", "probes": f"p-*{n}"}
        for n in range(10)
    ]
    path.write_text(
        json.dumps({"probes": [probe], "promises": promises, "retention": {"size": "20GB"}})
    )


def made(number, name, at, reason=None, message=""):
    stale = Window("delete", "read", 9, 4, number % 60, number % 60 + 1, 0, True)
    return Run(
        id=f"{number:026}",
        probe=name,
        kind="http",
        trigger=Trigger.SCHEDULE,
        started_at=at,
        duration_seconds=0.1,
        outcome=Outcome.FAIL if reason else Outcome.PASS,
        reason=reason,
        layer=reason and LAYER_OF[reason],
        summary=message,
        faults=(RecordedFault(reason, LAYER_OF[reason], message),) if reason else (),
        windows=(stale,) * (reason == "stale_read"),
        checks=CHECKS,
    )


def generate(folder, url, now, size=RUNS):
    """About 1% fail, in streaks that each open an incident. Passes share one record."""
    names, probes, chance = NAMES, len(NAMES), random.Random(1)
    write_config(folder / "watcher.yaml", names, url)
    config = load(folder / "watcher.yaml")
    record = json.dumps(made(0, "", now).record(), separators=(",", ":"))
    usual = {"manual": False, "outcome": "pass", "reason": None, "layer": None, "record": record}
    rows, failing = {name: ProbeState(kind="http") for name in names}, {}
    with closing(connect(str(folder / "watcher.db"))) as database:
        for first in range(0, size, 100_000):
            with database.writing() as connection:
                connection.exec_driver_sql("PRAGMA cache_size = -200000")
                passes = []
                for number in range(first, min(size, first + 100_000)):
                    name, at = names[number % probes], now - SPAN * (1 - number / size)
                    if name not in failing and chance.random() < 0.01 / STREAK:
                        failing[name] = [None, *[chance.choice(FAULTS)] * STREAK]
                    if name not in failing:
                        passes.append(usual | {"id": f"{number:026}", "probe": name})
                        passes[-1]["started_at"] = at
                        continue
                    reason, message = failing[name].pop() or (None, "")
                    run = made(number, name, at, reason, message.format(number))
                    runs.add(connection, run)
                    probe = config.probes[name]
                    rows[name] = incidents.follow(connection, probe, run, rows[name], at)
                    if not failing[name]:
                        del failing[name]
                connection.execute(insert(tables.runs), passes)
        with database.writing() as connection:
            uptimes.extend(connection, "one", now - SPAN, now)
            states.put_all(connection, rows)


def _timed(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def pages(folder, seconds):
    project = Project(folder)
    with nginx(folder) as target:
        if not project.db.exists():
            generate(folder, target.http, time.time())
        write_config(project.config_path, NAMES, target.http)
        report("Database", f"{project.db.stat().st_size / RUNS:.0f} bytes a run")
        took = _timed(lambda: project.cli("review", "-o", "review.html").check_returncode())
        report("watcher review, the whole command", f"{took:.1f} s")
        with project.serve() as served:
            time.sleep(WARM_UP)
            for path, views in (("/", 9), ("/review", 3)):
                times = []
                for _ in range(views):
                    times.append(_timed(lambda p=path: served.http.get(p).raise_for_status()))
                    time.sleep(2)
                report(
                    f"{path}, while it runs: first; median",
                    f"{times[0]:.2f} s; {median(times):.2f} s",
                )
