"""What holds for every page: headers, links, secrets, errors and who may see it."""

import re
from urllib.parse import urljoin

from tests.support.project import ROOT
from tests.support.servers import Answer
from watcher.web.access import Access
from watcher.web.app import application

JOB = {"name": "job", "kind": "heartbeat"}


async def test_every_link_leads_somewhere_safe_under_a_prefix_and_shows_no_secret(
    watch, server, project
):
    project.env["SHOP_KEY"] = key = "hunter2hunter2"
    home = {
        "url": server(lambda seen: Answer(500, seen.headers)).url,
        "headers": {"x-key": "${SHOP_KEY}"},
        "description": "uses ${SHOP_KEY}",
        "runbook": "https://wiki.example/?key=${SHOP_KEY}",
    }
    promises = [{"name": "up", "text": "with ${SHOP_KEY}", "probes": "*"}]
    watched = await watch(home, JOB | {"token": "s3cret-ping"}, promises=promises)
    await watched.http.post("/ping/s3cret-ping/1", content=f"curl /ping/s3cret-ping {key}")
    await watched.showing("/", "2 open incidents")
    waiting, seen = ["/"], {"/", "/review"}
    while waiting:
        page = await watched.get(path := waiting.pop())
        headers = page.reply.headers
        assert (page.status, headers["x-content-type-options"]) == (200, "nosniff"), path
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "frame-ancestors 'none'" in headers["content-security-policy"]
        assert (key in page.html, "s3cret-ping" in page.html) == (False, False), path
        for tag, values in page.tags:
            link = values.get("href") or values.get("src") or values.get("action") or "#"
            if not link.startswith(("#", "https://wiki.example")):
                behind_a_proxy = urljoin(f"/prefix{page.path}", link).partition("#")[0]
                assert behind_a_proxy.startswith("/prefix/"), (path, link)
                if tag != "form" and (target := behind_a_proxy[7:]) not in seen:
                    seen.add(target)
                    waiting.append(target)
    assert {"/probes/job", "/incidents/2", "/coverage?promise=up", "/runbooks"} <= seen
    assert sum("/files/" in each for each in seen) >= 2


async def test_no_ping_token_can_take_a_route_and_with_it_the_need_for_a_password(watch):
    paths = [route.path for route in application(None, Access()).routes]
    with_their_own_tokens = {"{path:path}", "inbox"}
    tokens = {"demo", *(path.split("/")[1] for path in paths)} - {"", *with_their_own_tokens}
    jobs = [JOB | {"name": f"job{n}", "token": token} for n, token in enumerate(tokens)]
    watched = await watch(*jobs, JOB | {"token": "unreserved"}, access=Access("right"))
    for token in tokens - {"healthz", "readyz"}:
        assert (await watched.get(f"/{token}")).status == 401, token
        assert (await watched.get(f"/ping/{token}")).text == "OK"
    assert (await watched.get("/unreserved")).text == "OK"
    assert (await watched.get("/")).status == 401


async def test_a_ping_token_that_begins_like_an_inboxs_address_still_works(watch):
    watched = await watch(JOB | {"token": "inbox/nightly"}, access=Access("right"))

    assert (await watched.get("/inbox/nightly")).text == "OK"


async def test_a_browser_gets_errors_as_pages_and_everyone_else_as_json(watch):
    watched = await watch(JOB)
    for path, status in [
        ("/no/such%2Fpage", 404),
        ("/probes/%00", 404),
        ("/runs/nothing", 404),
        ("/static/..%2Frendering.py", 404),
        ("/coverage?promise=none", 404),
        ("/incidents/-1", 400),
        ("/incidents?state=odd", 400),
        ("/probes?page=0", 400),
        ("/probes/job/evidence?layer=moon", 400),
    ]:
        page = await watched.get(path)
        assert (page.status, "what is wrong now" in page.text) == (status, True), path
        sheets = [values["href"] for _, values in page.tags if values.get("rel") == "stylesheet"]
        assert urljoin(path, sheets[0]).startswith("/static/pages.css")
        assert "error" in (await watched.http.get(path, headers={"accept": "*/*"})).json()
    assert await watched.json("probes/none") == {"error": "there is no such probe"}


async def test_the_runbooks_have_every_anchor_that_an_alert_or_a_page_links_to(watch):
    page = await (await watch(JOB)).get("/runbooks")
    rules = (ROOT / "alerts/rules.yml").read_text()
    linked = set(re.findall(r"runbooks(?:\.md)?#(\w+)", rules))
    for source in (ROOT / "watcher/web/pages").glob("*.py"):
        linked |= set(re.findall(r'"(watcher[a-z]{4,})"', source.read_text()))
    assert len(linked) > 10
    assert linked <= {values.get("id") for _, values in page.tags}
