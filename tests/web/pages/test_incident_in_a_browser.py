"""An incident's page in Chromium, on a phone: its first screen, and what a live refresh brings."""

from playwright.async_api import expect

from tests.support.servers import Answer

PHONE = {"viewport": {"width": 390, "height": 750}}
PATIENT = {"timeout": 60_000}
LONG = "Something rather long went wrong somewhere. " * 20


async def test_the_first_screen_holds_every_fact_and_button_however_long_the_texts(
    watch, server, browser
):
    answers = [Answer(200, {f"field{n}": n for n in range(30)})]
    name = "checkout-" * 15
    about = {"description": LONG, "labels": {f"label{n}": "value" * 5 for n in range(9)}}
    url = server(lambda _: answers[-1]).url + "/basket" * 60
    watched = await watch({"name": name, "url": url, **about})
    await watched.showing("/", "All is well")
    await watched.http.post("/api/v1/marks", json={"text": LONG})
    for status in (500, 200, 500, 503):
        answers.append(Answer(status, {"error": LONG}, {"x-release": str(status)}))
        await watched.run_now(name)
    await watched.as_person(" ".join(["Maximiliana"] * 8), "/incidents/1/ack")
    await watched.as_person(
        " ".join(["Bartholomew"] * 8), "/incidents/1/silence", reason=LONG, **{"for": "9d"}
    )
    asked = (await watched.post("/incidents/1/run")).reply.url
    await watched.showing(asked, "The run that you asked for has ended")

    page = await watched.tab(browser, java_script_enabled=False, **PHONE)
    for address in (f"{watched.url}/incidents/1", str(asked)):
        await page.goto(address)
        labels = ["Now", "Request", "Alert said", "Since", "Changed", "Taken by", "Alerted"]
        assert await page.locator(".briefing dt").all_inner_texts() == [*labels, "Silenced"]
        for words in ("Next step:", "Take over", "Silence…", "Run now", "Runbook", "Resolve…"):
            shown = page.locator(".briefing").get_by_text(words, exact=True)
            await expect(shown).to_be_in_viewport(ratio=1)
        assert await page.evaluate("document.documentElement.scrollWidth") == 390


async def test_news_that_lands_just_before_a_click_is_not_acknowledged_and_a_lost_login_is_told(
    watch, server, browser
):
    watched = await watch({"url": server(Answer(500)).url})
    await watched.showing("/", "1 open incident")
    page = await watched.tab(browser, **PHONE)
    await page.clock.install(time=0)
    await page.clock.pause_at(1000)
    await page.goto(f"{watched.url}/incidents/1")

    async def news_lands(reason, words):
        await watched.fail_with(reason)
        await page.evaluate("refresh()")
        await page.clock.run_for(1000)
        assert words in await page.inner_text("h1")
        await expect(page.locator("#news")).to_be_in_viewport()

    async def acknowledge():
        async with page.expect_navigation():
            await page.get_by_role("button", name="Acknowledge").click()
        return (await watched.json("incidents/1"))["acknowledged_by"]

    await news_lands("too_large", "too large")
    assert await acknowledge() is None
    await expect(page.get_by_text("the page was out of date")).to_be_in_viewport()
    await news_lands("too_slow", "too slow")
    await page.clock.run_for(6000)
    assert await acknowledge() == "Sam"

    for reply in ({"status": 401}, {"status": 403}, {"status": 302, "headers": {"location": "/x"}}):
        await page.route("**/incidents/1", lambda route, _, r=reply: route.fulfill(**r), times=1)
        await page.evaluate("refresh()")
        text = await page.inner_text("main")
        assert ("Log in again" in text, "does not answer" in text) == (True, False), reply
        await page.evaluate("refresh()")
        assert "Log in again" not in await page.inner_text("main")
