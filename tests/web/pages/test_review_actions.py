"""Recording decisions on the review's page and through the API, and who may do so."""

import re
import time
from html import unescape
from urllib.parse import urljoin

import pytest
import yaml

from tests.support import history as h
from tests.support.people import ON_CALL
from watcher.monitoring.entries import FaultEntry
from watcher.store import incidents

ITEM = "review/items/promise_broken:pays"
ACCESS = {
    "tokens": [
        {"name": "chair", "token": "chair-token", "role": "operator"},
        {"name": "pay", "token": "pay-token", "role": "operator", "labels": {"team": "pay"}},
        {"name": "guest", "token": "guest-token", "role": "viewer"},
    ]
}


@pytest.fixture
async def meeting(watch, project):
    """The team `pay` has a broken promise, and the team `web` a fault that a person found."""
    probes = [
        {"name": team, "url": "http://127.0.0.1:9", "paused": True, "labels": {"team": team}}
        for team in ("pay", "web")
    ]
    watched = await watch(*probes, promises=[{"name": "pays", "probes": "pay"}])
    project.write(yaml.safe_load(project.config_path.read_text()) | {"access": ACCESS})
    assert not await watched.daemon.reload()
    with h.writing(project) as connection:
        for name in ("pay", "web"):
            entry = FaultEntry.model_validate(
                {
                    "summary": f"{name} failed",
                    "began": "3 months ago",
                    "detected": "1h ago",
                    "probe": name,
                },
                context={"now": time.time()},
            )
            incidents.record(connection, entry, ON_CALL, time.time())
    log_in(watched, "chair")
    return watched


def log_in(watched, name):
    watched.http.headers.update({"authorization": f"Bearer {name}-token", "x-watcher-name": "Bo"})


def forms(page):
    """Return the address and the hidden fields of each form that posts, by its path."""
    found = {}
    for action, body in re.findall(r'(?s)<form[^>]*"post" action="(.*?)">(.*?)</form>', page.html):
        address = urljoin(page.path, unescape(action))
        hidden = dict(re.findall(r'"hidden" name="(\w+)" value="(.*?)"', body))
        found[address.partition("?")[0][1:]] = address, hidden
    return found


async def send(watched, page, path, **typed):
    address, hidden = forms(page)[path]
    return await watched.post(address, **hidden | typed)


async def test_the_chair_assigns_an_action_once_and_later_marks_it_done(meeting):
    page = await meeting.get("/review?label=team=pay&since=30d")
    typed = {"text": '"><b>Add a probe', "owner": "Ana", "due": "next friday"}
    refused = await send(meeting, page, f"{ITEM}/assign", **typed)
    assert (refused.status, refused.text.count("could mean")) == (400, 1)
    assert typed["text"] in [values.get("value") for _, values in refused.tags]
    for _ in range(2):
        saved = await send(meeting, refused, f"{ITEM}/assign", **typed | {"due": "2w"})
        assert "Saved. Action 1 is open" in saved.text
    assert saved.reply.url.query == b"since=30d&label=team%3Dpay&saved=1&in=decisions"
    assert "Operations review for team=pay" in saved.text
    assert "pays was broken" in saved.text.partition("Already decided")[2]

    too_late = await send(meeting, page, f"{ITEM}/accept", text="Rare", accept_until="2w")
    assert too_late.status == 409

    fixed = await send(meeting, saved, "review/actions/1/correct", text="Add a probe", owner="Cy")
    for step, typed in [("done", {}), ("correct", {"owner": "Ana", "due": "3w"})]:
        assert (await send(meeting, saved, f"review/actions/1/{step}", **typed)).status == 409
    await send(meeting, fixed, "review/actions/1/done")
    [action] = await meeting.json("actions?all=true")
    assert (action["owner"], action["state"], action["by"]) == ("Cy", "done", "Bo")
    assert [change["step"] for change in action["changes"]] == ["record", "correct", "done"]


async def test_a_decision_covers_only_the_faults_that_the_page_showed(meeting):
    page = await meeting.get("/review")
    fault = {"summary": "Another", "began": "2d ago", "detected": "1d ago", "promise": "pays"}
    await meeting.http.post("/api/v1/incidents", json=fault)
    refused = await send(meeting, page, f"{ITEM}/accept", text="Rare", accept_until="2w")
    assert (refused.status, await meeting.json("actions")) == (409, [])
    assert (await send(meeting, refused, f"{ITEM}/accept", text="Rare")).status == 400
    await send(meeting, refused, f"{ITEM}/accept", text="Rare", accept_until="2w")
    assert [action["state"] for action in await meeting.json("actions")] == ["accepted"]


async def test_an_operator_with_labels_decides_only_for_their_team(meeting):
    await meeting.http.post("/api/v1/actions", json={"text": "x", "owner": "Cy", "incident": 2})
    chairs = await meeting.get("/review")
    log_in(meeting, "pay")
    others = {"review/items/no_data/assign", "review/actions/1/done"}
    own = forms(await meeting.get("/review?label=team=pay")) | forms(
        await meeting.get("/review?label=")
    )
    await meeting.get(
        "/review?label=team=pay"
    )  # as in another tab, after the chair's page was made
    assert (f"{ITEM}/assign" in own, others & own.keys()) == (True, set())
    for path in others:
        assert (await send(meeting, chairs, path, text="x", owner="Ana")).status == 403
    fault = {"summary": "x", "began": "1d ago", "detected": "now"}
    for probe, status in (("web", 403), ("", 403), ("pay", 200)):
        assert (await send(meeting, chairs, "review", **fault, probe=probe)).status == status
    for query, about, status in (
        ("", {"incident": 2}, 403),
        ("?label=team=web", {}, 403),
        ("?label=team=pay", {"item": "no_data"}, 403),
        ("", {"item": "promise_broken:pays"}, 201),
        ("", {}, 201),
    ):
        body = {"text": "x", "owner": "Ana"} | about
        assert (await meeting.http.post(f"/api/v1/actions{query}", json=body)).status_code == status
    assert [action["id"] for action in await meeting.json("actions?label=team=pay")] == [3, 2]
    assert (await meeting.http.post("/api/v1/actions/3/done")).json()["state"] == "done"

    log_in(meeting, "guest")
    assert forms(await meeting.get("/review")) == {}


async def test_the_api_explains_what_it_refuses(meeting):
    entry = {"text": "x", "owner": "Ana"}
    await meeting.http.post("/api/v1/actions", json=entry)
    for path, body, status in (
        ("", {"text": "x"}, 400),
        ("", entry | {"due": ["soon"]}, 400),
        ("", entry | {"incident": "one"}, 400),
        ("", entry | {"incident": 9}, 404),
        ("", entry | {"item": "none"}, 404),
        ("?label=team=none", entry, 400),
        ("/9/done", {}, 404),
        ("/1/record", {}, 404),
        ("/1/correct", {"accept_until": "2w"}, 409),
    ):
        reply = await meeting.http.post(f"/api/v1/actions{path}", json=body)
        assert (reply.status_code, "error" in reply.json()) == (status, True), (path, body)
    assert len((await meeting.json("actions/1"))["changes"]) == 1


async def test_the_page_links_to_each_format_of_the_same_review(meeting):
    page = await meeting.get("/review?label=team=web&since=3 months ago")
    html, markdown, data = [await meeting.http.get(a) for a in page.addresses() if "format=" in a]
    assert html.headers["content-disposition"].startswith('attachment; filename="review-')
    assert ("<h1>Operations review for team=web" in html.text, "<form" in html.text) == (
        True,
        False,
    )
    assert markdown.text.startswith("# Operations review for team=web")
    assert (data.json()["label"], len(data.json()["incidents"]["detected"])) == ("team=web", 1)
