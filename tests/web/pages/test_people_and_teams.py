"""Names, the controls that each role sees, and the label filter."""

import pytest

from tests.support.servers import Answer
from watcher.web.callers import NAME_COOKIE
from watcher.web.team_filter import LABEL_COOKIE

BROWSER = {"sec-fetch-site": "same-origin"}
SECRET = "proxy-secret-value"


@pytest.fixture
def teams(server):
    good, bad = server(Answer()).url, server(Answer(500)).url
    return [
        {"name": "checkout", "url": good, "labels": {"team": "pay"}},
        {"name": "blog", "url": bad, "labels": {"team": "web"}},
    ]


async def test_a_browser_is_asked_for_a_name_once_and_its_action_is_then_done(watch, teams):
    watched = await watch(*teams)
    await watched.showing("/", "1 open incident")
    for path in ("/review?since=30d", "/coverage/test-alert", "/incidents/1/ack"):
        page = await watched.post(path, BROWSER, text='a "note"\non two lines')
        assert "Nothing is saved yet." in page.text
        assert page.addresses("form", "action") == [path]
    carried = page.hidden("text")
    page = await watched.post(path, BROWSER, your_name=" ", **carried)
    assert (page.status, page.hidden("text"), await watched.json("audit")) == (400, carried, [])

    page = await watched.post(path, BROWSER, your_name="Zoë; O'Neil", **carried)
    assert "You are Zoë; O'Neil (unverified name)." in page.text
    cookie = page.reply.history[0].headers["set-cookie"]
    assert cookie.startswith(f"{NAME_COOKIE}=Zo%C3%AB%3B%20O%27Neil; Max-Age=")
    assert cookie.endswith("HttpOnly; SameSite=Lax")
    incident = await watched.json("incidents/1")
    assert (incident["acknowledged_by"], incident["notes"][0]["text"]) == (
        "Zoë; O'Neil",
        'a "note"\non two lines',
    )

    assert "/name" in page.addresses()
    await watched.post("/name", BROWSER, your_name="Zoe")
    await watched.post("/incidents/1/note", BROWSER, text="later")
    watched.http.cookies.clear()
    await watched.post("/incidents/1/note", text="from a script")
    assert [entry["by"] for entry in await watched.json("audit")][:2] == [None, "Zoe"]


async def test_each_role_sees_only_the_controls_that_it_may_use(watch, teams):
    groups = {"all": "viewer", "sre": "admin"}
    groups |= {team: {"role": "operator", "labels": {"team": team}} for team in ("pay", "web")}
    access = {"proxy": {"secret": SECRET}, "groups": groups}
    watched = await watch(
        *teams, rules=access, notify=[{"url": teams[0]["url"].replace("http", "json")}]
    )

    def log_in(group):
        user = {"x-forwarded-email": f"{group}@example.com", "x-forwarded-groups": group}
        watched.http.headers.update(user | {"x-watcher-proxy-secret": SECRET})

    async def forms():
        paths = ("/", "/incidents/1", "/probes/blog", "/probes/blog/evidence", "/coverage")
        pages = [await watched.get(path) for path in paths]
        actions = (action for page in pages for action in page.addresses("form", "action"))
        return {action.rpartition("/")[2] for action in actions} - {"", "coverage"}

    log_in("sre")
    await watched.showing("/", "1 open incident")
    await watched.http.post("/api/v1/silences", json={"probe": "*", "for": "1h", "reason": "all"})
    own = {"ack", "note", "run", "silence"}
    assert await forms() == {*own, "end", "unsilence", "test-alert"}
    for group, why in [("all", "your role is viewer"), ("pay", "your role is only for team=pay")]:
        log_in(group)
        page = await watched.get("/incidents/1")
        assert (await forms(), why in page.briefing) == (set(), True)
        assert "button" not in [tag for tag, _ in page.tags]
    log_in("web")
    assert await forms() == own
    page = await watched.post("/incidents/1/ack", BROWSER)
    assert "Taken by You, web@example.com," in page.briefing
    assert "Your role is operator, for probes with team=web." in page.text
    assert "/name" not in page.addresses()


async def test_a_filter_stays_while_browsing_says_so_and_hides_no_single_thing(
    watch, teams, project
):
    promises = [{"name": "readable", "probes": "blog", "detect_within": "1m"}]
    watched = await watch(*teams, promises=promises)
    page = await watched.showing("/", "1 failing 0 overdue 0 degraded 0 drifted 0 no verdict yet")
    await watched.post("/probes/blog/silence", reason="redesign", **{"for": "1h"})
    assert "/?label=team%3Dpay" in page.addresses()

    assert "All is well (showing only team=pay)" in (await watched.get("/?label=team=pay")).text
    for path in ("/", "/probes", "/incidents", "/coverage", "/review"):
        page = await watched.get(path)
        assert "This page shows only probes with team=pay." in page.text
        assert f"{path}?label=" in [v.get("href", "")[1:] for _, v in page.tags]
        assert not any(word in page.text for word in ("blog", "redesign", "readable")), path
    singles = ("/incidents/1", "/incidents?probe=blog", "/probes/blog", "/probes/blog/evidence")
    for path in (*singles, "/coverage?promise=readable"):
        text = (await watched.get(path)).text
        assert ("blog" in text, "shows only probes" in text) == (True, False), path

    for wrong in ("team=pey", "nonsense"):
        assert (await watched.get(f"/?label={wrong}")).status == 400
    await watched.http.get("/?label=team=web", headers={"x-watcher-refresh": "1"})
    project.config_path.write_text("probes: [")
    await watched.http.post("/-/reload")
    assert "1 fault in the watcher itself (showing only team=pay)" in (await watched.get("/")).text

    await watched.get("/review?label=")
    assert LABEL_COOKIE not in watched.http.cookies
    for path in ("/", "/probes", "/incidents", "/coverage", "/review"):
        page = await watched.get(path, {"cookie": f"{LABEL_COOKIE}=team%3Dold"})
        assert (page.status, "team=old no longer fits any probe" in page.text) == (200, True)
        assert "blog" in page.text
