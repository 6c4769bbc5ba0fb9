"""What an incident's page tells, the evidence that is kept for it, and how it is found."""

import asyncio
import threading
import time
from dataclasses import replace

from tests.support import providers
from tests.support.media import png
from tests.support.people import ON_CALL
from tests.support.recording import recording
from tests.support.servers import Answer
from watcher.model.run import new_id
from watcher.store import runs, triggers

HOME = {"name": "home", "kind": "http", "every": "3000d"}


async def run_now(watched, probe="home"):
    """The probe's page once the run has ended, and the run's address."""
    asked = (await watched.post(f"/probes/{probe}/run")).reply.url
    page = await watched.showing(asked, "The run that you asked for has ended")
    return page, f"/runs/{asked.params['asked']}"


def pictures(page):
    return [each for each in page.addresses("img", "src") if each.startswith("/runs/")]


async def test_an_image_canary_keeps_the_picture_of_its_latest_pass_its_recovery_and_run_now(
    project, watch, server
):
    good, bad = providers.image("gemini", png()), providers.no_image("gemini", "I can't draw.")
    answers = [good]
    ask = {"kind": "generation", "api": "gemini", "model": "m", "api_key": "k" * 20}
    probe = HOME | ask | {"prompt": "Draw.", "want": "image"}
    probe["base_url"] = server(lambda _: answers[-1]).url
    async with recording(project, {"probes": [probe]}) as earlier:
        first = await earlier.run()
        answers.append(bad)
        refused = await earlier.run()
        answers.append(good)
        recovered, unkept = await earlier.run(), await earlier.run()
    watched = await watch(probe)
    await watched.showing("/probes/home", "4 pass")
    latest_pass = (await watched.json("probes/home"))["last_run"]
    [picture] = pictures(await watched.get("/probes/home"))
    assert picture.startswith(f"/runs/{latest_pass}/")
    assert (await watched.http.get(picture)).content == png()

    assert f"/runs/{recovered.id}" in (await watched.get("/incidents/1")).addresses()
    for path in (f"/runs/{recovered.id}", (await run_now(watched))[1]):
        page = await watched.get(path)
        assert (len(pictures(page)), "came back" in page.text) == (1, False)
    assert "No image came back in this run" in (await watched.get(f"/runs/{refused.id}")).text
    after_the_refusal = replace(first, id=new_id(refused.started_at + 0.5))
    await watched.daemon.store.write(lambda c: runs.add(c, after_the_refusal))
    assert (
        f"/runs/{recovered.id}" in (await watched.get(f"/runs/{after_the_refusal.id}")).addresses()
    )
    nearest = (await watched.get(f"/runs/{unkept.id}")).addresses()
    assert {f"/runs/{recovered.id}", f"/runs/{latest_pass}"} <= set(nearest)
    assert "were not kept" in (await watched.get(f"/runs/{unkept.id}")).text


async def test_a_failure_that_was_asked_for_keeps_its_evidence_after_more_like_it(watch, server):
    watched = await watch({"url": server(Answer(500, "the pool is empty")).url})
    await watched.showing("/", "1 open incident")
    for path in [(await run_now(watched))[1] for _ in range(3)]:
        assert "were not kept" not in (await watched.get(path)).text


async def test_every_slot_that_a_job_missed_is_listed_also_from_before_the_incident(watch):
    job = {"kind": "heartbeat", "every": "200ms", "grace": "50ms", "alert_after": 2}
    watched = await watch(job)
    async with asyncio.timeout(60):
        while not (found := await watched.json("incidents")) or found[0]["failed_runs"] < 4:
            await asyncio.sleep(0.05)
    await watched.post(f"/incidents/{found[0]['id']}/resolve")
    incident = await watched.json(f"incidents/{found[0]['id']}")
    oldest_first = (await watched.json("runs?limit=1000"))[::-1]
    slots = [slot for run in oldest_first for slot in run["missed_slots"]]
    count = incident["missed_slot_count"]
    assert count >= 4
    assert [each[:19] + "Z" for each in incident["missed_slots"]] == slots[: min(count, 100)]
    page = await watched.get(f"/incidents/{incident['id']}")
    assert f"{count} missed slots" in page.text
    assert all(slot[:19].replace("T", " ") in page.text for slot in slots[:4])
    assert f"{count} missed slots" in (await watched.get("/incidents")).text


async def test_an_acknowledgement_stays_in_the_story_after_a_new_reason(watch, server):
    answers = [Answer(500)]
    targets = {"site": {"base_url": server(lambda _: answers[-1]).url, "max_body": "1kB"}}
    watched = await watch({"url": "/", "target": "site"}, targets=targets)
    await watched.showing("/", "1 open incident")
    await watched.post("/incidents/1/ack")
    answers.append(Answer(200, "x" * 2000))
    await run_now(watched)
    page, incident = await watched.get("/incidents/1"), await watched.json("incidents/1")
    assert (incident["acknowledged_at"], len(incident["acknowledgements"])) == (None, 1)
    assert "Taken by No one. A new alert came after it was acknowledged." in page.briefing
    assert page.text.index("A different failure raised") < page.text.index("Acknowledged the")
    assert {f"/runs/{alert['run']}" for alert in incident["alerts"]} <= set(page.addresses())


async def test_a_reopened_incident_keeps_what_changed_and_every_episode(project, watch, server):
    answers = []
    probe = HOME | {"url": server(lambda _: answers[-1]).url}
    async with recording(project, {"probes": [probe]}) as earlier:
        for number in range(12):
            answers.append(Answer(200, headers={"x-release": "v0"}))
            await earlier.run(3)
            answers.append(Answer(500, headers={"x-release": f"v{number + 1}"}))
            await earlier.run()
    page = await (await watch(probe | {"paused": True})).get("/incidents/1")
    before, after = page.text.split("What changed before other episodes")
    assert "v0 → v2 " in before  # with which it reopened, and has stayed open since
    assert all(f"v0 → v{number} " in after for number in (1, *range(3, 13)))
    assert "12 of 45 runs failed, in 12 separate episodes" in page.text
    assert all(f"It has now begun {number} times." in page.text for number in range(3, 13))


async def test_run_now_waits_for_a_run_that_is_under_way(watch, server):
    begun, released = threading.Event(), threading.Event()

    def answer(_):
        begun.set()
        released.wait(60)
        return Answer()

    released.set()
    watched = await watch({"url": server(answer).url})
    await watched.showing("/", "All is well")
    released.clear()
    begun.clear()
    asked = (await watched.post("/probes/home/run")).reply.url
    assert await asyncio.to_thread(begun.wait, 60)
    page = await watched.get(asked)
    released.set()
    assert "A run has been asked for" in page.text
    await watched.showing(asked, "The run that you asked for has ended: pass")


async def test_run_now_says_that_a_restart_lost_it(project, watch, server):
    probe = HOME | {"url": server(Answer()).url}
    async with recording(project, {"probes": [probe]}) as earlier:
        lost = await earlier.runner.store.write(
            lambda c: triggers.ask(c, "home", ON_CALL, time.time())
        )
    page = await (await watch(probe)).get(f"/probes/home?asked={lost}")
    assert "has left no result. The watcher was restarted" in page.text


async def test_run_now_on_a_failing_heartbeat_says_that_it_still_fails(watch):
    watched = await watch({"kind": "heartbeat"})
    await watched.http.post("/ping/home/1")
    await watched.showing("/", "1 open incident")
    page, run = await run_now(watched)
    assert "no verdict. Nothing new to judge" in page.text
    assert "The probe is still failing." in page.text
    assert "interrupted" not in page.text + (await watched.get(run)).text


async def test_a_label_is_searched_exactly_and_a_name_in_part(watch, server):
    url = server(Answer(500)).url
    teams = {"shop": "web", "shop-hooks": "webhooks", "desk": "web ops"}
    watched = await watch(
        *({"name": n, "url": url, "labels": {"team": t}} for n, t in teams.items())
    )
    await watched.showing("/", "3 open incidents")

    async def found(path):
        links = (await watched.get(path)).addresses()
        return {name for name in teams if f"/probes/{name}" in links}

    for page in ("/probes", "/incidents"):
        assert await found(f"{page}?q=team%3Dweb") == {"shop"}
        assert await found(f"{page}?q=team%3Dweb*") == set(teams)
        assert await found(f"{page}?q=HOP") == {"shop", "shop-hooks"}
        assert await found(f"{page}?q=nothing") == set()
    assert await found("/incidents?probe=shop") == {"shop"}
    [label] = [each for each in (await watched.get("/probes/desk")).addresses() if "?q=" in each]
    assert await found(label) == {"desk"}


async def test_the_latest_resolved_are_those_that_were_resolved_last(watch):
    watched = await watch({"kind": "heartbeat"})
    for hours in (1, 4, 2, 5, 3):
        times = {"began": "9h ago", "detected": "8h ago", "resolved": f"{hours}h ago"}
        await watched.http.post("/api/v1/incidents", json={"summary": "x", **times})
    listed = [each for each in (await watched.get("/")).addresses() if "/incidents/" in each]
    assert listed == ["/incidents/1", "/incidents/3", "/incidents/5"]


async def test_the_overview_and_coverage_give_the_remedy(watch, server):
    promise = {"name": "up", "probes": "home", "detect_within": "5m"}
    watched = await watch({"url": server(Answer()).url}, promises=[promise])
    for path in ("/", "/coverage"):
        assert "To cover it, set every: 3m on home" in (await watched.get(path)).text
