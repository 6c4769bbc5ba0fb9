"""Pages of what people typed, of hostile text, and of rows that this daemon did not write."""

import re
import time

from tests.support.history import recorded
from tests.support.people import ON_CALL
from tests.support.runs import made_run
from watcher.model.run import Trigger
from watcher.monitoring.entries import NoteEntry, SilenceEntry
from watcher.store import incidents, runs, silencing

JOB = {"name": "job", "kind": "heartbeat"}


async def stored_run(watched, evidence, **fields):
    run = made_run(1.9e9, trigger=Trigger.MANUAL, **fields)
    result = runs.RunToStore(run, "", lambda: evidence)
    await watched.daemon.store.write(lambda connection: runs.add_uncounted(connection, result))
    return f"/runs/{run.id}"


async def test_what_was_typed_at_a_terminal_shows_no_secret_and_no_control(watch, project):
    project.env["SHOP_KEY"] = key = "hunter2hunter2"
    promises = [{"name": "up", "probes": "job"}]
    watched = await watch(JOB | {"description": "${SHOP_KEY}"}, promises=promises)
    typed, now = f"said {key} \x1b[2J\u202e", time.time()

    def enter(connection):
        number = recorded(connection, typed, 1.7e9, 1.71e9, probe="job").id
        note = NoteEntry.model_validate({"text": typed, "ticket": f"https://t.example/{key}"})
        incidents.note(connection, number, note, ON_CALL, now)
        silence = SilenceEntry.model_validate({"probe": "job", "for": "1h", "reason": typed})
        silencing.start(connection, silence, ON_CALL, now)

    await watched.daemon.store.write(enter)
    await watched.showing("/coverage", "job: silenced")
    for path in ("/", "/incidents", "/incidents/1", "/probes/job", "/coverage", "/review"):
        html = (await watched.get(path)).html
        assert r"said [removed] \x1b[2J\u202e" in html, path
        assert not re.search(f"{key}|[\x1b\u202e]", html), path
    for path in ("incidents", "incidents/1", "silences", "probes", "coverage"):
        assert "said [removed]" in (text := str(await watched.json(path))), path
        assert key not in text, path


async def test_a_run_whose_evidence_cannot_be_read_still_has_its_page(watch):
    watched = await watch(JOB)
    path = await stored_run(watched, b'{"visits": 1}')
    assert "this release cannot read" in (await watched.get(path)).text
    assert (await watched.get(f"{path}/files/0")).status == 404


async def test_a_fleets_run_names_its_worker_and_queue(watch):
    watched = await watch(JOB)
    path = await stored_run(watched, b"{}", details={"worker": "w-1", "queue": "office"})
    assert "Worker w-1 Queue office" in (await watched.get(path)).text


async def test_an_objective_is_not_rounded_to_all_and_a_page_past_the_end_is_the_last(watch):
    promise = {"name": "up", "tolerance": "tolerated", "objective": "99.99999%"}
    watched = await watch(JOB, promises=[promise])
    assert "99.99999% of runs" in (await watched.get("/coverage?page=9")).text
