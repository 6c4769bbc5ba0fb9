"""The forms in Chromium, on a phone: pressed twice, half filled in, and left open."""

import time

import pytest
from playwright.async_api import expect

from tests.support.people import ON_CALL
from tests.support.servers import Answer
from watcher.store import silences, silencing

PHONE = {"viewport": {"width": 360, "height": 600}}
PATIENT = {"timeout": 60_000}


@pytest.fixture
async def watched(watch, server):
    url = server(Answer(500)).url
    others = ({"name": f"svc-{n}", "url": url, "paused": True} for n in (2, 3))
    watched = await watch({"name": "svc-1", "url": url}, *others)
    await watched.showing("/", "1 open incident")
    return watched


async def press(page, name):
    async with page.expect_navigation():
        await page.get_by_role("button", name=name, exact=True).click()


async def press_twice(page, name):
    """The second click comes once the first has been acted on, and before its page is shown."""
    sent = []

    async def send_twice(route):
        sent.append(await route.fetch(max_redirects=0))
        await route.continue_()

    await page.route("**/*", send_twice, times=1)
    await press(page, name)
    assert [each.status for each in sent] == [303]


async def confirms(page, words):
    await expect(page.get_by_role("status").filter(has_text=words)).to_be_in_viewport(**PATIENT)


async def renew(page):
    await page.evaluate("refresh()")
    assert await page.locator("#lost").is_hidden()


@pytest.mark.parametrize("scripts", [True, False])
async def test_pressing_twice_acts_once_resolves_nothing_and_loses_no_note_or_ticket(
    watched, browser, scripts
):
    page = await watched.tab(browser, java_script_enabled=scripts, **PHONE)
    await page.goto(f"{watched.url}/incidents/1")
    await page.get_by_label("Note").fill("first")
    await page.get_by_label("Ticket", exact=True).fill("OPS-1")
    await press_twice(page, "Add")
    await confirms(page, "Your note is saved.")
    await page.get_by_label("Reason").fill("moving")
    await press_twice(page, "Silence")
    await confirms(page, "The silence has begun.")
    await page.get_by_label("Ticket", exact=True).fill("OPS-2")
    async with page.expect_navigation():
        await page.keyboard.press("Enter")
    assert (await watched.json("incidents/1"))["acknowledged_at"] is None

    await page.get_by_label("Note").fill("second")
    button = page.get_by_role("button", name="Acknowledge")
    await button.scroll_into_view_if_needed()
    box = await button.bounding_box()
    await press(page, "Acknowledge")
    await confirms(page, "Acknowledged, and your note is saved.")
    await page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    await page.get_by_text("Resolve…").dblclick()

    incident = await watched.json("incidents/1")
    assert [each["text"] for each in incident["notes"]] == ["first", "second"]
    assert (incident["tickets"], incident["resolved_at"]) == (["OPS-1", "OPS-2"], None)
    assert len(await watched.json("silences")) == 1
    await expect(page.locator(".ticket", has_text="OPS-")).to_have_count(2, **PATIENT)
    await page.get_by_text("Resolve…").click()
    await press(page, "Yes, resolve it")
    await confirms(page, "Resolved.")


async def test_ending_a_wide_silence_says_how_wide_and_keeps_what_was_typed(watched, browser):
    wide = {"probe": "svc-*", "for": "1h", "reason": "moving"}
    await watched.http.post("/api/v1/silences", json=wide)
    page = await watched.tab(browser, **PHONE)
    await page.goto(f"{watched.url}/probes/svc-1")
    await page.get_by_label("Reason").fill("only this one")
    await page.get_by_text("End the silence…").click()
    await renew(page)
    await expect(page.get_by_text("It mutes 3 probes: svc-*.")).to_be_visible(**PATIENT)
    assert len(await watched.json("silences")) == 1
    await press(page, "Yes, end it for all 3")
    await confirms(page, "The silence has ended.")
    assert "silenced until" not in await page.inner_text("main")
    assert await page.get_by_label("Reason").input_value() == "only this one"


@pytest.mark.parametrize("path", ["/probes/svc-1", "/incidents/1"])
async def test_a_silence_that_ends_leaves_an_open_page_even_one_with_a_refused_form(
    watched, browser, path
):
    page = await watched.tab(browser, **PHONE)
    await page.goto(watched.url + path)
    for number, length in enumerate(("1h", "soon"), 1):
        await page.get_by_label("For", exact=True).fill(length)
        await page.get_by_label("Reason").fill("moving")
        await press(page, "Silence")
        if length == "soon":
            await expect(page.get_by_text("Not saved.")).to_be_in_viewport(**PATIENT)
            entry = {"probe": "svc-1", "for": "1h", "reason": "theirs"}
            await watched.http.post("/api/v1/silences", json=entry)
            await renew(page)
            action = await page.locator("#silences form").evaluate("form => form.action")
            assert action == f"{watched.url}{path}/unsilence"
        assert "silenced until" in await page.inner_text("main")
        await watched.daemon.store.write(
            lambda c, n=number: silencing.end(c, silences.in_force(c, n, 0), ON_CALL, time.time())
        )
        await watched.daemon.refresh()
        await renew(page)
        text = await page.inner_text("main")
        assert ("silenced until" in text, "has begun" in text) == (False, False)
    assert await page.get_by_label("For", exact=True).input_value() == "soon"
