"""The demo's config on the practice site: each switch gives its reason, and only to its probe."""

import asyncio
from contextlib import asynccontextmanager, closing

import httpx
import pytest
import yaml

from tests.support.programs import program
from tests.support.proving import Bench
from watcher.config.load import load
from watcher.demo.back_office import Office
from watcher.demo.cases import CASES, DRIFTED, WEBHOOK_PROBES
from watcher.demo.config_file import write_config
from watcher.demo.site import Site
from watcher.demo.webhooks import INBOX_TOKEN
from watcher.model.reasons import Outcome
from watcher.model.run import Trigger
from watcher.service.serve import running_daemon
from watcher.store.connect import connect
from watcher.web.access import Access
from watcher.web.server import listen, serving, url_of

JOBS = ("backup", "report")
NEED_A_DAEMON = (*JOBS, *WEBHOOK_PROBES)


def patient_config(folder, site_url):
    """No deadline depends on the machine's speed, and a stale read is stale until `watch` ends."""
    path = write_config(folder, site_url)
    config = yaml.safe_load(path.read_text())
    for probe in config["probes"]:
        probe["timeout"] = "60s"
        if probe["kind"] == "cycle":
            probe["stale"] = {"watch": "200ms", "poll": "50ms", "confirm": 1}
        if probe["name"] == "events":  # time for a read of each replica
            probe["stale"]["watch"] = "3s"
        if probe["name"] in WEBHOOK_PROBES:  # the site sends its webhooks before it replies
            probe["steps"]["hook"]["delivered"] |= {"within": "200ms", "hold": "200ms"}
        if probe["name"] == "loans":  # so that the next run checks the kept object
            probe["revisit"] = {"kept": "1ms"}
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    return load(path, {})


async def test_each_switch_gives_its_reason_beside_a_healthy_control(project):
    program("chromium", "chromium")
    site = Site(ttl=3600)
    office = Office(site, project.folder, "")
    with listen("127.0.0.1", 0) as listener:
        config = patient_config(project.folder, url_of(listener))
        async with serving(site.app, listener), project.runner() as runner:

            async def run(name):
                return (await runner.run(config, config.probes[name], Trigger.MANUAL)).run

            office.run_agent()
            for name in [name for name in config.probes if name not in (*NEED_A_DAEMON, "shelves")]:
                healthy = await run(name)
                assert healthy.outcome == "pass", (name, healthy.summary)

            for case in (
                case for case in CASES if case.probe not in NEED_A_DAEMON and case.reason != DRIFTED
            ):
                site.faults.switch(case.fault, True)
                office.run_agent()
                broken = await run(case.probe)
                reasons = [
                    case.reason,
                    *(["cleanup_failed"] if case.fault == "delete-ignored" else []),
                ]
                assert (broken.outcome, broken.reasons) == ("fail", reasons), broken.summary
                assert case.words in broken.faults[0].message
                rivals = [c for c in CASES if c.probe == case.probe and c is not case]
                assert not [c for c in rivals if c.words in broken.faults[0].message]
                assert (await run("home")).outcome == "pass"
                site.faults.switch(case.fault, False)


async def test_each_switch_of_the_webhook_gives_its_reason_beside_a_daemon(project):
    site, cases = Site(), [case for case in CASES if case.probe in WEBHOOK_PROBES]
    with listen("127.0.0.1", 0) as listener:
        patient_config(project.folder, url_of(listener))
        whole = yaml.safe_load(project.config_path.read_text())
        probes = [p | {"paused": True} for p in whole["probes"] if p["name"] in WEBHOOK_PROBES]
        with project.write({"targets": whole["targets"], "probes": probes}).serve() as daemon:
            site.bookings.send_webhooks_to(f"{daemon.url}/inbox/{INBOX_TOKEN}")
            async with serving(site.app, listener):
                for case in cases:
                    healthy = await Bench(project).run(case.probe)
                    assert healthy.outcome == "pass", healthy.summary
                    site.faults.switch(case.fault, True)
                    broken = await Bench(project).run(case.probe)
                    assert broken.reasons == [case.reason], broken.summary
                    assert case.words in broken.faults[0].message
                    # The fault stays on, which shows that it does not disturb the next probe.


@asynccontextmanager
async def jobs_watched(folder, grace):
    """Gives the site, a function that runs its jobs, and one that awaits a job's next verdict."""
    path = write_config(folder, "http://127.0.0.1:1")
    probes = [p for p in yaml.safe_load(path.read_text())["probes"] if p["name"] in JOBS]
    path.write_text(
        yaml.safe_dump({"probes": [p | {"every": grace, "grace": grace} for p in probes]})
    )
    verdicts, site = {name: asyncio.Queue() for name in JOBS}, Site()
    with listen("127.0.0.1", 0) as listener, closing(connect(str(folder / "db"))) as database:
        office = Office(site, folder, url_of(listener))
        daemon = running_daemon(
            path,
            load(path, {}),
            database,
            listener,
            Access(),
            on_run=lambda run: verdicts[run.probe].put_nowait(run),
        )
        async with daemon, httpx.AsyncClient(trust_env=False, timeout=60) as http:
            yield site, lambda: office.run_jobs(http), lambda name: verdicts[name].get()


@pytest.mark.parametrize("case", [c for c in CASES if c.probe in JOBS], ids=lambda c: c.fault)
@pytest.mark.slow
async def test_each_switch_of_a_job_gives_its_reason_after_a_healthy_run(tmp_path, case):
    grace = "1s" if case.reason == "missed_run" else "1h"
    async with jobs_watched(tmp_path, grace) as (site, run_jobs, verdict):

        async def run_until(outcome):
            for _ in range(100):
                await run_jobs()
                if (run := await verdict(case.probe)).outcome is outcome:
                    return run
            pytest.fail(f"{case.probe} never gave {outcome}")

        await run_until(Outcome.PASS)
        site.faults.switch(case.fault, True)
        broken = await run_until(Outcome.FAIL)

    assert broken.reasons == [case.reason]
    assert case.words in broken.faults[0].message


def test_every_case_has_a_promise_and_one_promise_has_no_detector(tmp_path):
    config = load(write_config(tmp_path, "http://127.0.0.1:1"), {})
    assert len({case.fault for case in CASES}) == 36
    assert [case for case in CASES if not config.promises_of(case.probe)] == []
    assert [p.name for p in config.shared.promises if not p.probes] == ["drafts-stay-private"]


def test_a_probe_that_is_left_out_takes_only_its_promise_with_it(tmp_path):
    whole = load(write_config(tmp_path, "http://127.0.0.1:1"), {})
    part = load(write_config(tmp_path, "http://127.0.0.1:1", without=["chat"]), {})
    assert whole.probes.keys() - part.probes.keys() == {"chat"}
    assert [p.name for p in whole.shared.promises if p not in part.shared.promises] == [
        "chat-is-open"
    ]
