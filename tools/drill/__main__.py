"""The drill: a healthy stretch, then each fault in turn, timed until its page arrives."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.programs import program
from tools.drill.results import HEAD, Result
from tools.drill.stage import EVERY, staged
from watcher.base.time import parse_duration
from watcher.demo.cases import CASES, DEPLOY, DEPLOY_MARK, DRIFTED
from watcher.monitoring.detection_time import total
from watcher.reports.coverage import dead_watcher

DEAD, DOWN = "dead-watcher", "WatcherDown"
INTERMITTENT, BEHIND_AN_ACK = "intermittent", "behind-an-ack"
FAULTS = [*(case.fault for case in CASES), INTERMITTENT, BEHIND_AN_ACK, DEAD]
RUNS_TO_DRIFT = 20
"""Coverage gives a drift no bound, so it is allowed this many runs."""
BEYOND_THE_BOUND = 20
"""Seconds for which to go on waiting, to tell a late page from none."""


def awaited(condition, seconds):
    """The first true value of `condition()`, or its last."""
    give_up = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < give_up:
        time.sleep(0.25)
    return value


def healthy_stretch(stage, runs):
    """Its problems."""

    def count(**labels):
        return int(stage.watcher.metric("watcher_runs_total", **labels) or 0)

    def uncovered():
        promises = stage.watcher.http.get("/api/v1/coverage").json()
        return [each for each in promises if each["probes"] and each["state"] != "covered"]

    began = time.monotonic()
    while count() < runs and time.monotonic() < began + 60 + runs:
        time.sleep(2)
    counts = {outcome: count(outcome=outcome) for outcome in ("pass", "degraded", "fail")}
    awaited(lambda: stage.deadman.requests and not uncovered(), 60)
    # A page for the last of those runs would still be on its way.
    time.sleep(stage.project.load().shared.alert_path)
    pages, done = stage.pages(), sum(counts.values())
    print(
        f"Healthy: {done:,} runs in {time.monotonic() - began:.0f} s "
        f"({', '.join(f'{number:,} {outcome}' for outcome, number in counts.items())}), "
        f"{len(pages)} pages."
    )
    problems = [f"a page while all was well: {page}" for page in pages]
    problems += [f"{p['promise']} is {p['state']}: {p['why']}" for p in uncovered()]
    problems += [f"only {done} healthy runs of {runs}"] * (done < runs)
    problems += ["the watchdog never reached its receiver"] * (not stage.deadman.requests)
    print(*problems or ["Every promise with probes is covered; the watchdog arrives."], sep="\n")
    return problems


def timed(stage, result, cause, is_its_page):
    """Causes a fault, and fills in `result` from the first page about it."""
    earlier = len(stage.pages())
    began = time.time()
    cause()
    awaited(lambda: any(map(is_its_page, stage.pages()[earlier:])), result.bound + BEYOND_THE_BOUND)
    new = stage.pages()[earlier:]
    page = next(filter(is_its_page, new), None)
    result = replace(result, others=tuple(str(other) for other in new if other is not page))
    if page is None:
        return result
    given = page.labels.get("reason", page.labels["alertname"])
    return replace(result, given=given, seconds=page.at - began)


def try_fault(stage, case, bound):
    def is_its_page(page):
        return page.labels.get("probe") == case.probe

    awaited(lambda: all(page.resolved for page in filter(is_its_page, stage.pages())), 60)

    def cause():
        if case.fault == DEPLOY:
            stage.project.json("mark", DEPLOY_MARK, "--probe", case.probe)
        stage.switch(case.fault, on=True)

    if case.reason == DRIFTED:
        bound = RUNS_TO_DRIFT * parse_duration(EVERY) + stage.project.load().shared.alert_path
        awaited(lambda: stage.watcher.metric("watcher_runs_total", probe=case.probe) > 45, 120)
    result = timed(
        stage, Result(case.title, case.reason, bound, words=case.words), cause, is_its_page
    )
    if case.reason == DRIFTED:
        time.sleep(10 * parse_duration(EVERY))  # for a second warning, which must not come
    stage.switch(case.fault, on=False)
    result = replace(result, flaw=flaw_in(list(filter(is_its_page, stage.pages())), case))
    # A second fault of one probe may be a further episode of the first one's incident.
    alerts = [alert for each in stage.incidents(probe=case.probe)[:1] for alert in each["alerts"]]
    return replace(result, summary=alerts[-1]["summary"] if alerts else "")


def flaw_in(pages, case):
    if case.reason == DRIFTED and [page.labels["severity"] for page in pages] != ["warning"]:
        return "NOT ONE WARNING"
    said = " ".join(text for page in pages for text in page.annotations.values())
    named = {DEPLOY: (f'after the mark "{DEPLOY_MARK}"', "x-release: v41 → v42")}
    wanted = (case.words,) if case.reason == DRIFTED else named.get(case.fault, ())
    return next((f"ITS PAGE LACKS {each}" for each in wanted if each not in said), None)


def try_intermittent(stage):
    def is_its_page(page):
        return page.labels.get("probe") == "flaky"

    site, bound = stage.unsteady, stage.watch_unsteady("flaky")["intermittent_seconds"]
    result = Result("A fault in 3 runs of 50", "server_error", bound)
    result = timed(stage, result, lambda: setattr(site, "flaky", True), is_its_page)
    awaited(lambda: site.requests >= 250, 120)
    site.flaky = False
    pages, found = list(filter(is_its_page, stage.pages())), stage.incidents(probe="flaky")
    # Its first episode may be seen to resolve, as any single fault does.
    one_alert = [page.resolved for page in pages] in ([False], [True, False])
    if one_alert and [each["intermittent"] for each in found] == [True]:
        return result
    return replace(result, flaw=f"{len(pages)} PAGES AND {len(found)} INCIDENTS")


def try_behind_an_ack(stage):
    def is_its_page(page):
        return page.labels.get("probe") == "slow"

    site, bound = stage.unsteady, stage.watch_unsteady("slow")["worst_case_seconds"]
    slow = Result("A slow reply", "too_slow", bound)
    slow = timed(stage, slow, lambda: setattr(site, "slow", True), is_its_page)
    for incident in stage.incidents(probe="slow"):
        stage.watcher.http.post(f"/api/v1/incidents/{incident['id']}/ack").raise_for_status()
    down = Result("An outage behind its acknowledgement", "server_error", bound)
    down = timed(stage, down, lambda: setattr(site, "down", True), is_its_page)
    site.slow = site.down = False
    return slow, down


def recovery(stage):
    """The pages that do not resolve once every fault is off."""

    def open_pages():
        return [page for page in stage.pages() if not page.resolved]

    def is_over():
        # An incident about rows of a log waits for this.
        for incident in stage.incidents(open="true", probe="tool-calls"):
            stage.watcher.http.post(f"/api/v1/incidents/{incident['id']}/ack").raise_for_status()
        return not open_pages()

    awaited(is_over, 400)  # a fault that has returned needs many good runs
    return [f"never resolved: {page}" for page in open_pages()]


def kill_the_watcher(stage):
    result = Result("A dead watcher", DOWN, total(dead_watcher(stage.project.load())))
    return timed(stage, result, stage.watcher.kill, lambda page: page.labels["alertname"] == DOWN)


def drill(stage, faults, runs):
    """Its problems."""
    print(
        "Prometheus scrapes and evaluates every 1 s, and Alertmanager groups for 1 s, so\n"
        f"alert_path is {stage.project.load().shared.alert_path:g} s. The rules and the routes are "
        f"as shipped.\nThe config is the demo's, with `every: {EVERY}` for most probes.\n"
    )
    problems = healthy_stretch(stage, runs)
    before = len(stage.pages())
    bounds = {
        detector["probe"]: promise["worst_case_seconds"]
        for promise in stage.project.json("coverage")
        for detector in promise["probes"]
    }
    print(f"\n{HEAD}")
    results = []
    for case in (case for case in CASES if case.fault in faults):
        results.append(try_fault(stage, case, bounds[case.probe]))
        print(results[-1])
    changing = [try_intermittent(stage)] if INTERMITTENT in faults else []
    changing += try_behind_an_ack(stage) if BEHIND_AN_ACK in faults else []
    for result in changing:
        results.append(result)
        print(result)
    problems += recovery(stage)
    if DEAD in faults:
        results.append(kill_the_watcher(stage))
        print(results[-1])

    caught = sum(result.problem is None for result in results)
    print(f"\n{caught} of {len(results)} faults paged with the right reason, within their bound.")
    others = [str(page) for page in stage.pages()[before:]]
    for result in (result for result in results if result.given):
        others.remove(next(page for page in others if page.endswith(result.given)))
    print(f"Other pages: {'; '.join(others) or 'none'}.")
    return problems + [f"{each.title}: {each.problem}" for each in results if each.problem]


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.drill", description=__doc__)
    parser.add_argument("--fault", nargs="+", choices=FAULTS, default=FAULTS, metavar="NAME")
    parser.add_argument("--runs", type=int, default=1000, help="of the healthy stretch")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    folder, began = Path(tempfile.mkdtemp(prefix="watcher-drill-")), time.monotonic()
    try:
        program("chromium", "chromium")
        with staged(folder) as stage:
            problems = drill(stage, arguments.fault, arguments.runs)
    except (pytest.skip.Exception, pytest.fail.Exception) as missing:
        shutil.rmtree(folder)
        parser.error(missing.msg)
    load = f"a load of {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores"
    print(f"It took {time.monotonic() - began:.0f} s, under {load}.")
    if problems:
        print("\nFAILED", *problems, f"The logs and the database are in {folder}.", sep="\n  ")
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
