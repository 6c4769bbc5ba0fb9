"""A fortnight of a small team's history, stored as the daemon would store it, and its review."""

import json
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime

from tests.support.people import ON_CALL
from tests.support.runs import made_run
from watcher.base.time import clock_time
from watcher.model.reasons import LAYER_OF, Layer, Outcome
from watcher.model.run import RecordedFault, Trigger
from watcher.model.verdict import Window
from watcher.monitoring.entries import FaultEntry, SilenceEntry
from watcher.monitoring.promises import Proof
from watcher.monitoring.retention import Retention
from watcher.monitoring.state import ProbeState
from watcher.reports.review.figures import build
from watcher.reports.review.formats import as_json
from watcher.reports.review.period import Period
from watcher.settings.label_filter import LabelFilter
from watcher.store import incidents, runs, selftests, silencing, uptimes
from watcher.store.connect import connect
from watcher.store.database import room_for_rows
from watcher.store.pruning import Round, expire_some, is_too_large, shrink_some

HOUR, DAY = 3600, 86400
END = datetime.fromisoformat("2025-09-15T09:00Z").timestamp()
START, BEGINNING = END - 7 * DAY, END - 14 * DAY
WEEK = Period(START, END)
MISSED = [START + 3 * HOUR + day * DAY for day in (2, 3, 4, 6)]

CONFIG = """
defaults: {every: 1h}
targets: {cms: {base_url: "http://127.0.0.1:9"}}
probes:
  - {name: home, kind: http, target: cms, url: /}
  - {name: search, kind: http, target: cms, url: /search}
  - {name: old-shop, kind: http, target: cms, url: /shop, paused: true}
  - name: articles
    kind: cycle
    target: cms
    steps:
      create: {method: POST, url: /a, json: {title: "{{ marker }}"}, capture: {id: $.id}}
      read: {url: "/a/{{ id }}"}
      delete: {method: DELETE, url: "/a/{{ id }}"}
  - {name: invoice-json, kind: generation, api: openai-chat, base_url: "http://127.0.0.1:9",
     api_key: not-a-real-key, model: m, prompt: Total?, want: json,
     expect: {json: {$.total: 42}}}
  - {name: daily-digest, kind: heartbeat, cron: "0 12 * * *", grace: 22h}
promises:
  - {name: deleted-means-gone, text: A deleted article stops being served., probes: [articles]}
  - {name: whole-translations, text: A translation keeps every paragraph.}
  - {name: site-answers, text: The site answers., tolerance: tolerated, objective: 99%,
     probes: [home, search]}
  - {name: totals-are-right, text: An invoice's total is read correctly., probes: [invoice-json]}
  - {name: shop-answers, tolerance: tolerated, objective: 99%, probes: [old-shop]}
"""


@contextmanager
def writing(project):
    with closing(connect(str(project.db))) as database, database.writing() as connection:
        yield connection


def stored(project, history):
    with writing(project) as connection:
        for run in history:
            runs.add(connection, run)


def size_with_room(connection, room):
    """The `retention.size` that leaves so many bytes for rows."""
    size = room
    while (lacking := room - room_for_rows(connection, size)) > 0:
        size += lacking
    return size


def prune_all(connection, now, **limits):
    retention = Retention(**limits)
    while expire_some(connection, retention.age, now):
        pass
    so_far = Round(fits=not is_too_large(connection, retention.size))
    while not (so_far.fits or so_far.exhausted):
        so_far = shrink_some(connection, retention.size, now, so_far)
    return so_far


def pruned(project, now, **limits):
    with writing(project) as connection:
        prune_all(connection, now, **limits)


def reviewed(project, period=WEEK, now=None, label=""):
    with closing(connect(str(project.db))) as database, database.reading() as connection:
        return build(
            connection, project.load(), period, now or period.until, LabelFilter.parse([label])
        )


def figures(project, period=WEEK, now=None, label=""):
    return json.loads(as_json(reviewed(project, period, now, label)))


def recorded(connection, summary, began, detected, resolved=None, **fields):
    times = {"began": began, "detected": detected, "resolved": resolved}
    entry = {name: clock_time(at) for name, at in times.items() if at} | fields
    checked = FaultEntry.model_validate(entry | {"summary": summary}, context={"now": END + 9e6})
    return incidents.record(connection, checked, ON_CALL, detected)


def saying(at, reason, message, *, fails=True, onset=None, **fields):
    fault = RecordedFault(reason, LAYER_OF[reason], message, fails, onset)
    outcome = Outcome.FAIL if fails else Outcome.DEGRADED
    return made_run(at, reason, faults=(fault,), outcome=outcome, summary=message, **fields)


def cycle(at, low=0.0, high=0.1, probe="articles"):
    window = Window("delete", "read", 9, int(low > 0), low, high, 0, True)
    fields = {"probe": probe, "kind": "cycle", "windows": (window,)}
    if not low:
        return made_run(at, **fields)
    message = f"read still returned the object {low} s after delete (2 s allowed)"
    return saying(at, "stale_read", message, fails=low > 2, **fields)


def asking(at, attempts=1, repairs=0):
    details = {"attempts": [{"sample": 1}] * attempts, "repairs": [{"repair": "fence"}] * repairs}
    fields = {"probe": "invoice-json", "kind": "generation", "details": details}
    if attempts == 1 and not repairs:
        return made_run(at, **fields)
    return saying(at, "invalid_output", "valid only with help", fails=False, **fields)


def missing(at, *slots, probe="daily-digest", **fields):
    details = {"missed": len(slots), "missed_slots": [clock_time(each) for each in slots]}
    message = f"no ping for the slot at {clock_time(slots[0])}"
    fields = {"probe": probe, "kind": "heartbeat", "details": details} | fields
    return saying(at, "missed_run", message, onset=slots[0], **fields)


def fortnight():
    """Hour 168 begins the second week. The watcher is down from hour 250 to 253."""
    windows = {30: (1.0, 1.5), 190: (1.2, 1.9), 200: (60.2, 61.2), 201: (58.0, 59.5)}
    windows |= {290: (0.4, 0.9), 300: (120.0, None)}
    history = []
    for hour in (each for each in range(336) if not 250 <= each < 253):
        at = BEGINNING + hour * HOUR
        home, search = made_run(at, probe="home"), made_run(at + 60, probe="search")
        if hour in (20, 222, 223):
            home = saying(at, "server_error", "status 503 (expected 2xx)", probe="home")
        if hour in (90, 180, 240, 310):
            said = f'status 409 with "index {hour} is being rebuilt" (expected 2xx)'
            search = saying(at + 60, "unexpected_status", said, probe="search")
        if hour == 260:
            search = saying(at + 60, "probe_error", "the watcher crashed", probe="search")
        history += [home, search, cycle(at + 120, *windows.get(hour, ()))]
        history.append(asking(at + 180, 1 + (hour % 50 == 0), hour > 168 and hour % 8 == 0))
    for slot in (BEGINNING + 3 * HOUR + day * DAY for day in range(14)):
        met = made_run(slot + 60, probe="daily-digest", kind="heartbeat")
        history.append(missing(slot + 22 * HOUR, slot) if slot in MISSED else met)
    history += [
        made_run(START + 500, "timeout", probe="home", trigger=Trigger.MANUAL),
        made_run(START + 600, probe="home", trigger=Trigger.MANUAL),
        made_run(START + 700, "interrupted", probe="home", conclusive=False),
    ]
    return sorted(history, key=lambda run: run.started_at)


def team(project):
    """Stores the fortnight, and returns its runs."""
    config, history, rows = project.write(CONFIG).load(), fortnight(), {}
    with writing(project) as connection:
        recorded(connection, "Sitemap lists drafts", BEGINNING - 5 * DAY, BEGINNING - 2 * DAY)
        for run in history:
            runs.add(connection, run)
            if run.trigger is not Trigger.MANUAL:
                probe, row = config.probes[run.probe], rows.get(run.probe, ProbeState())
                rows[run.probe] = incidents.follow(connection, probe, run, row, run.ended_at)
        found = START + 2 * DAY
        recorded(
            connection,
            "French translations lost their last paragraph",
            *(found - 92 * DAY, found, found + 5 * HOUR),
            layer=Layer.MODEL,
            promise="whole-translations",
        )
        uptimes.extend(connection, "one", BEGINNING, BEGINNING + 250 * HOUR)
        uptimes.extend(connection, "two", BEGINNING + 253 * HOUR, END + 2 * HOUR)
        entry = SilenceEntry.model_validate({"probe": "search", "for": "2h", "reason": "Reindex"})
        silencing.start(connection, entry, ON_CALL, START + 3 * DAY)
        proof = Proof("", "", True, BEGINNING, "every defect was caught")
        for name, probe in config.probes.items():
            fingerprint = config.fingerprint(probe)
            selftests.put(connection, replace(proof, probe=name, fingerprint=fingerprint))
    return history
