"""The pages in Chromium: by keyboard, on a phone, with hostile text, and left open."""

import pytest
from playwright.async_api import expect

from tests.support.cms import cycle
from tests.support.media import mp4
from tests.support.servers import Answer

RAN = "localStorage.setItem(`ran`,1)"
HOSTILE = f"\"'></pre></textarea></title><img class=planted src=x onerror={RAN}>"
DOCUMENTS = {
    "text/html": f"<html><script>{RAN}</script>{HOSTILE}",
    "image/svg+xml": f'<svg xmlns="http://www.w3.org/2000/svg"><script>{RAN}</script></svg>',
}
PATIENT = {"timeout": 60_000}


async def press(page, name):
    """Tab to the control with this name, and follow it."""
    for _ in range(60):
        await page.keyboard.press("Tab")
        if await page.locator(":focus").inner_text() == name:
            async with page.expect_navigation():
                return await page.keyboard.press("Enter")
    pytest.fail(f"the keyboard does not reach {name!r}")


async def test_from_the_overview_to_the_evidence_and_an_acknowledgement_by_keyboard_without_scripts(
    watch, server, browser
):
    watched = await watch({"url": server(Answer(503, "the pool is empty")).url})
    await watched.showing("/", "1 open incident")
    page = await watched.tab(browser, java_script_enabled=False)
    await page.goto(watched.url)
    await page.keyboard.press("Tab")
    await expect(page.get_by_text("Skip to the content")).to_be_in_viewport(**PATIENT)
    await page.keyboard.press("Enter")
    await press(page, "Evidence")
    await expect(page.locator("pre", has_text="the pool is empty")).to_be_visible(**PATIENT)
    await press(page, "Acknowledge")
    assert "acknowledged" in await page.locator(".trail").inner_text()
    assert (await watched.json("incidents/1"))["acknowledged_at"]


async def test_hostile_and_unbreakable_text_stays_text_and_fits_a_phone(watch, cms, browser):
    text = HOSTILE + "W" * 150

    def twist(seen, answer):
        created = [each.json for each in cms.server.requests if each.method == "POST"]
        stale = seen.method == "GET" and "3" not in cms.things and created
        return Answer(200, [text, created[0]], {"age": text}) if stale else answer()

    cms.twist = twist
    name, link = "n" * 120, f"javascript:{RAN}"
    said = {"description": text, "runbook": link, "labels": {"team": text}}
    steps = {"create": {"expect": {"json": {"$.title": {"not_equals": text}}}}}
    watched = await watch(
        cycle(steps, name=name, stale={"poll": "20ms", "watch": "200ms", "confirm": 2}, **said),
        {"name": "job", "kind": "heartbeat"},
        targets=cms.targets,
        promises=[{"name": name, "text": text, "probes": "*", "detect_within": "1m"}],
    )
    await watched.http.post("/ping/job/1", content=text)
    await watched.showing("/", "3 open incidents")  # the job, the stale reads and the clean-up
    for number in (1, 2, 3):
        await watched.post(f"/incidents/{number}/note", text=text, ticket=link)
        await watched.post(f"/incidents/{number}/silence", reason=text, **{"for": "1h"})
    # Without the policy, so that the escaping is tested by itself.
    page = await browser.new_page(viewport={"width": 360, "height": 700}, bypass_csp=True)

    async def harm():
        return await page.evaluate("""() => {
            for (const each of document.querySelectorAll("details")) each.open = true;
            const unlabelled = [...document.querySelectorAll("input, select, textarea")]
                .filter((field) => field.labels?.length === 0);
            return [
                document.querySelectorAll(".planted, [href^=javascript]").length,
                [...document.querySelectorAll("html, .card")]
                    .some((each) => each.scrollWidth > each.clientWidth),
                unlabelled.length,
            ];
        }""")

    with_text = ["/", "/probes", f"/probes/{name}", f"/probes/{name}/evidence", "/coverage"]
    with_text += ["/probes/job/evidence", "/incidents/1", "/audit", f"/incidents?probe={text}"]
    for path in [*with_text, f"/probes?q={text}", "/incidents", "/runbooks", "/nothing"]:
        await page.goto(watched.url + path)
        assert await harm() == [0, False, 0], path
        assert path not in with_text or "class=planted" in await page.inner_text("main"), path
    assert await page.evaluate("localStorage.ran") is None

    await page.set_content(f"{text}<input>")
    assert (await harm(), await page.evaluate("localStorage.ran")) == ([1, True, 1], "1")


async def test_stored_documents_download_and_cannot_run(watch, server, browser):
    probes = {
        kind: {"name": kind[:4], "url": server(Answer(500, text, {"content-type": kind})).url}
        for kind, text in DOCUMENTS.items()
    }
    watched = await watch(*probes.values())
    await watched.showing("/", "2 open incidents")
    page = await browser.new_page()

    async def ran_when_served_inline(address, kind, headers):
        inline = {"body": DOCUMENTS[kind], "headers": headers | {"content-type": kind}}
        await page.route(address, lambda route: route.fulfill(**inline), times=1)
        await page.goto(address)
        await page.goto(f"{watched.url}/healthz")
        return await page.evaluate("[localStorage.ran, localStorage.clear()][0]")

    for kind, probe in probes.items():
        await page.goto(f"{watched.url}/probes/{probe['name']}/evidence")
        address = await page.get_by_text("Download").evaluate("link => link.href")
        async with page.expect_download() as download:
            await page.evaluate("address => { location = address }", address)
        assert (await (await download.value).path()).read_text() == DOCUMENTS[kind]
        policy = (await watched.http.get(address)).headers["content-security-policy"]
        guarded = await ran_when_served_inline(address, kind, {"content-security-policy": policy})
        assert (guarded, await ran_when_served_inline(address, kind, {})) == (None, "1")


async def test_a_stored_video_plays(watch, server, browser):
    watched = await watch({"url": server(Answer(200, mp4(seconds=2))).url})
    await watched.showing("/probes/home", "kept")
    page = await browser.new_page()
    await page.goto(f"{watched.url}/probes/home/evidence")
    await expect(page.locator("video")).to_have_js_property("duration", 2, **PATIENT)


async def test_a_page_left_open_renews_itself_keeps_text_and_focus_and_notices_a_dead_watcher(
    watch, server, browser
):
    watched = await watch({"url": server(Answer(500)).url})
    await watched.showing("/", "1 open incident")
    page = await browser.new_page()
    await page.clock.install()

    async def eventually_shows(words):
        for _ in range(100):
            await page.clock.fast_forward(3000)
            await page.wait_for_timeout(50)
            if words in await page.inner_text("main"):
                return
        pytest.fail(f"the page never said {words!r}")

    await page.goto(f"{watched.url}/incidents/1")
    await page.get_by_label("Note").fill("half a thought")
    await page.get_by_text("Resolve…").focus()
    await watched.post("/incidents/1/ack")
    await eventually_shows("acknowledged")
    assert await page.locator(":focus").inner_text() == "Resolve…"
    assert await page.get_by_label("Note").input_value() == "half a thought"

    await page.goto(watched.url)
    await watched.post("/incidents/1/resolve")
    await eventually_shows("Failing, with no incident")
    assert "does not answer" not in await page.inner_text("main")
    await page.context.set_offline(True)
    await eventually_shows("The watcher does not answer")
    assert await page.title() == "No answer · watcher"
