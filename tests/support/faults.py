"""What the trials under faults share: probes, a look into the database, and their figures."""

import re
import sqlite3
import time
from contextlib import closing

from tests.support.programs import eventually


def http(name, url, **settings):
    return {"name": name, "kind": "http", "url": url} | settings


def rows(project, query):
    """Read-only, so that recovery from a crash is left to the daemon."""
    with closing(sqlite3.connect(f"file:{project.db}?mode=ro", uri=True, timeout=30)) as database:
        return database.execute(query).fetchall()


def missed(served):
    """By cause, for those that have any."""
    totals = {}
    for each in served.samples():
        if each.name == "watcher_missed_runs_total" and each.value:
            totals[each.labels["cause"]] = totals.get(each.labels["cause"], 0) + int(each.value)
    return totals


def passes(served):
    """By probe."""
    line = r'watcher_runs_total{outcome="pass",probe="(.+)"} (.+)'
    return {name: float(n) for name, n in re.findall(line, served.http.get("/metrics").text)}


def all_pass_again(served, names, seconds=60):
    before = passes(served)

    def passed():
        time.sleep(0.5)
        now = passes(served)
        return all(now[name] > before[name] for name in names)

    eventually(passed, seconds)


def assert_no_bug(project):
    for log in project.folder.glob("serve-*.log"):
        text = log.read_text()
        assert "Traceback" not in text, text[text.index("Traceback") - 200 :][:4000]


def tell(what, **figures):
    said = [f"{name.replace('_', ' ')} {value}" for name, value in figures.items()]
    print(f"\n{what}: {'; '.join(said)}")
