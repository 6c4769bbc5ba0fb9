"""Acknowledging, resolving, noting, silencing and running now, as plain forms."""

import pytest

from tests.support.servers import Answer


@pytest.fixture
async def watched(watch, server, project):
    project.env["SHOP_TOKEN"] = "hunter2hunter2"
    headers = {"x-token": "${SHOP_TOKEN}"}
    site = server(Answer(500))
    paused = {"name": "old", "url": site.url, "paused": True}
    watched = await watch({"url": site.url, "headers": headers}, paused)
    await watched.showing("/", "1 open incident")
    return watched


async def test_an_incident_is_acknowledged_noted_and_resolved(watched):
    page = await watched.get("/incidents/1")
    assert "None is known, so the fault may be much older" in page.text
    assert "/runbooks#watcherincident" in page.addresses()
    assert "/incidents/1/ack" in page.addresses("button", "formaction")

    page = await watched.post("/incidents/1/ack")
    assert (page.path, "#1 acknowledged" in page.text) == ("/incidents/1", True)
    note = {"text": "the pool\r\nhunter2hunter2", "cause_layer": "network", "ticket": ""}
    assert "the pool" in (await watched.post("/incidents/1/note", **note)).text
    assert "#1 resolved" in (await watched.post("/incidents/1/resolve")).text

    stored = await watched.json("incidents/1")
    assert stored["notes"][0]["text"] == "the pool\n[removed]"
    assert (stored["cause_layer"], stored["resolved_by"]) == ("network", "person")
    assert "No open incident" in (await watched.get("/incidents?state=open")).text
    assert "/incidents/1" in (await watched.get("/incidents?state=resolved")).addresses()


async def test_a_silence_starts_and_ends_on_each_page_that_shows_it(watched):
    for number, (start, end) in enumerate(
        [
            ("/incidents/1/silence", "/incidents/1/unsilence"),
            ("/probes/home/silence", "/probes/home/unsilence"),
            ("/probes/home/silence", "/silences/end"),
        ],
        1,
    ):
        page = await watched.post(start, reason="moving house", probe="*", **{"for": "1h30m"})
        assert "home is silenced until" in page.text
        assert "moving house" in (await watched.get("/")).text
        assert [each["probe"] for each in await watched.json("silences")] == ["home"]
        assert (await watched.post(end, silence=number)).status == 200
        assert await watched.json("silences") == []
    assert (await watched.post("/silences/end", silence=3)).status == 200


async def test_a_refused_form_says_why_keeps_what_was_typed_and_changes_nothing(watched):
    for path in ("/incidents/1/silence", "/probes/home/silence"):
        page = await watched.post(path, reason='a "long" story', **{"for": "soon"})
        assert (page.status, "write it like 500ms, 90s" in page.text) == (400, True)
        assert 'a "long" story' in [values.get("value") for _, values in page.tags]
        assert path in page.addresses("form", "action")
    for path, fields, status, words in [
        ("/incidents/1/note", {"text": " "}, 400, "a note needs a text"),
        ("/incidents/1/note", {"text": "kept", "cause_layer": "moon"}, 400, "kept"),
        ("/incidents/1/note", {"text": "x" * 600_000}, 413, "larger than the limit"),
        ("/incidents/1/note", {str(n): "x" for n in range(30)}, 400, "more than 20 fields"),
        ("/incidents/2/ack", {}, 404, "There is no incident 2"),
        ("/incidents/1/erase", {}, 404, "takes ack"),
        ("/probes/old/run", {}, 409, "is paused"),
        ("/probes/gone/run", {}, 404, "no such probe"),
        ("/silences/end", {"silence": "x"}, 400, "must be a number"),
    ]:
        page = await watched.post(path, **fields)
        assert (page.status, words in page.text) == (status, True), page.text[:400]
    assert (await watched.json("incidents/1"))["notes"] == await watched.json("silences") == []


async def test_a_form_that_is_sent_twice_acts_once_and_a_new_page_acts_again(watched):
    for times in (1, 2):
        shown = (await watched.get("/incidents/1")).shown()
        for _ in range(2):
            await watched.post("/incidents/1/note", text="again", shown=shown)
            await watched.post("/incidents/1/silence", reason="again", shown=shown, **{"for": "1h"})
            asked = (await watched.post("/probes/home/run", shown=shown)).reply.url
            assert (await watched.post("/probes/home/run", shown=shown)).reply.url == asked
            await watched.showing(asked, "The run that you asked for has ended")
        assert len((await watched.json("incidents/1"))["notes"]) == times
        assert len(await watched.json("silences")) == 1
        actions = [entry["kind"] for entry in await watched.json("audit")]
        assert (actions.count("silence"), actions.count("extend_silence")) == (1, times - 1)
        assert len(await watched.json("runs")) == 1 + times


async def test_the_page_after_an_action_has_caught_up_with_it(watched):
    await watched.daemon.tasks.cancel()  # or the daemon might catch up by itself
    page = await watched.post("/probes/home/silence", reason="moving", **{"for": "1h"})
    assert "Its alerts are held back: silenced until" in page.text
    page = await watched.post("/probes/home/unsilence", silence=1)
    assert ("silenced until" in page.text, "The silence has ended." in page.text) == (False, True)
    await watched.post("/incidents/1/resolve")
    assert "open incident" not in (await watched.get("/")).text


async def test_run_now_runs_once_and_only_a_post_from_these_pages_changes_anything(watched):
    for path in ("/incidents/1/ack", "/incidents/1/resolve", "/probes/home/run", "/silences/end"):
        foreign = await watched.http.post(path, headers={"sec-fetch-site": "cross-site"})
        assert (foreign.status_code, (await watched.get(path)).status) == (403, 405)
    asked = (await watched.post("/probes/home/run")).reply.url
    page = await watched.showing(asked, "The run that you asked for has ended")
    assert f"/runs/{asked.params['asked']}" in page.addresses()
    assert [run["trigger"] for run in await watched.json("runs")] == ["trigger", "schedule"]
    assert (await watched.json("incidents/1"))["acknowledged_at"] is None
