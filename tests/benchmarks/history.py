"""Makes a fortnight of history, and times `watcher review` on it.

python tests/benchmarks/history.py [RUNS] [--probes N] [--keep FOLDER]
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import insert

from watcher.config.load import load
from watcher.core.reasons import LAYER_OF, Outcome
from watcher.core.runs import RecordedFault, Run, Trigger
from watcher.core.state import ProbeState
from watcher.core.verdict import Check, Window
from watcher.reports.review.figures import build
from watcher.reports.review.formats import render
from watcher.reports.review.period import period_of
from watcher.store import incidents, runs, states, tables, uptimes
from watcher.store.database import Database

SPAN = 14 * 86400
CHECKS = (Check("status", True, 200, 200), Check("$.state", True, "ready", "ready"))
FAULTS = [
    ("timeout", "no reply within 30 s"),
    ("server_error", "status 503 (expected 2xx)"),
    ("unexpected_status", 'status 409 with "index {} is being rebuilt" (expected 2xx)'),
    ("stale_read", "read still returned the object after delete"),
]
STREAK = 5


def write_config(path, names):
    probe = {"name": "p-{{ n }}", "kind": "http", "every": "5m", "url": "http://127.0.0.1:9/"}
    probe["matrix"] = {"n": [name[2:] for name in names]}
    promises = [
        {"name": f"group-{n}", "tolerance": "tolerated", "objective": "99%", "probes": f"p-*{n}"}
        for n in range(10)
    ]
    path.write_text(json.dumps({"probes": [probe], "promises": promises}))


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


def generate(folder, size, probes, now):
    """About 1% fail, in streaks that each open an incident. Passes share one record."""
    names, chance = [f"p-{n:05}x{n % 10}" for n in range(probes)], random.Random(1)
    write_config(folder / "watcher.yaml", names)
    config = load(folder / "watcher.yaml")
    record = json.dumps(made(0, "", now).record(), separators=(",", ":"))
    usual = {"manual": False, "outcome": "pass", "reason": None, "layer": None, "record": record}
    rows, failing = {name: ProbeState(kind="http") for name in names}, {}
    with closing(Database.open(str(folder / "watcher.db"))) as database:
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
            for name, row in rows.items():
                states.put(connection, name, row)


def measure(folder):
    config, now = load(folder / "watcher.yaml"), time.time()
    with closing(Database.open(str(folder / "watcher.db"))) as database:
        began, cpu = time.perf_counter(), time.process_time()
        with database.reading() as connection:
            review = build(connection, config, period_of(None, None, now), now)
        page = render(review, "html", None)
        took, cpu = time.perf_counter() - began, time.process_time() - cpu
    count = review.runs.current.runs + review.runs.previous.runs
    print(f"{count:,} runs: built in {took:.2f} s ({cpu:.2f} s of CPU), {len(page):,} characters")
    began = time.perf_counter()
    command = [sys.executable, "-m", "watcher", "review", "-o", "review.html"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    took, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu, peak = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
    print(f"the whole command: {took:.2f} s ({cpu:.2f} s of CPU), {peak:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="?", type=int, default=500_000)
    parser.add_argument("--probes", type=int, help="default: one for each 500 runs")
    parser.add_argument("--keep", type=Path, help="a folder to keep the history in, and reuse")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "watcher.db").exists():
            probes = options.probes or max(10, options.runs // 500)
            generate(folder, options.runs, probes, time.time())
        measure(folder)
