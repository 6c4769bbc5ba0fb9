"""The review as a page: its navigation, its periods, and its form for a fault."""

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.chat import BROWSER
from tests.support.programs import program

HOME = {"url": "http://127.0.0.1:9", "paused": True}
FAULT = {"summary": "Lost paragraphs", "began": "3 days ago", "detected": "now", "form_id": "a"}


@pytest.fixture
async def phone():
    path = program("chromium", "chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, **BROWSER)
        yield await browser.new_page(viewport={"width": 360, "height": 640})
        await browser.close()


async def follow(page, role, name):
    async with page.expect_navigation():
        await page.get_by_role(role, name=name, exact=True).click()


async def test_a_form_that_is_sent_twice_records_one_fault(watch):
    watched = await watch(HOME)
    for fields, number in [({}, 1), ({}, 1), ({"summary": "Other"}, 2), ({"form_id": "b"}, 3)]:
        page = await watched.post("/review?since=30d", **FAULT | fields)
        assert f"Recorded as incident {number}:" in page.text
        assert page.reply.url.params["since"] == "30d"
    assert len(await watched.json("incidents")) == 3


async def test_a_period_is_chosen_by_preset_by_dates_or_in_words(watch, phone):
    watched = await watch(HOME)
    await phone.goto(f"{watched.url}/incidents")
    sections = phone.get_by_role("navigation", name="Sections")
    elsewhere = await sections.inner_text()
    await follow(phone, "link", "Review")
    assert await sections.inner_text() == elsewhere
    await follow(phone, "link", "Last month")
    await expect(phone.locator(".title")).to_contain_text("-01 00:00 UTC")

    await phone.get_by_text("Another period").click()
    for label in ("First day", "Last day"):
        await phone.get_by_label(label).fill("2025-09-08")
    await follow(phone, "button", "Show these days")
    await expect(phone.locator(".title")).to_contain_text("2025-09-08 00:00 to 2025-09-09 00:00")

    await phone.get_by_text("Another period").click()
    for since, shown in (('"><b>', "is not a time"), ("2024-11", "2024-11-01 00:00 to 2024-12-01")):
        await phone.get_by_label("Since").fill(since)
        await follow(phone, "button", "Show this period")
        await expect(phone.get_by_text(shown)).to_be_in_viewport()
        await expect(phone.get_by_label("Since")).to_have_value(since)
        assert await phone.evaluate("document.documentElement.scrollWidth") == 360


async def test_a_fault_is_recorded_on_a_phone_after_a_mistake(watch, phone):
    watched = await watch(HOME, promises=[{"name": "whole", "probes": "home"}])
    await phone.goto(f"{watched.url}/review")
    await phone.get_by_text("Record a fault").click()
    typed = {"What was wrong": '"><b>Lost</b>', "Began": "92 days ago", "Detected": "2 hours ago"}
    for label, text in (typed | {"Probe that missed it": "hom"}).items():
        await phone.get_by_label(label).fill(text)
    await phone.locator("[name=layer]").select_option("model")
    await follow(phone, "button", "Record")
    await phone.get_by_label("Your name").fill("Sam")
    await follow(phone, "button", "Save and continue")
    await expect(phone.get_by_text("there is no probe 'hom'")).to_be_in_viewport()
    for label, text in typed.items():
        await expect(phone.get_by_label(label)).to_have_value(text)

    await phone.get_by_label("Probe that missed it").fill("home")
    async with phone.expect_navigation():
        await phone.get_by_role("button", name="Record").dblclick()
    await expect(phone.get_by_text('incident 1: "><b>Lost</b>')).to_be_in_viewport()
    await expect(phone.locator("#decisions")).to_contain_text("whole was broken")
    assert await phone.evaluate("document.documentElement.scrollWidth") == 360
    assert [each["layer"] for each in await watched.json("incidents")] == ["model"]
    await follow(phone, "link", "1. home")
    assert phone.url == f"{watched.url}/incidents/1"


async def test_the_silence_form_takes_a_duration_in_words(watch):
    watched = await watch(HOME)
    page = await watched.post("/probes/home/silence", **{"for": "2 hours", "reason": "Moving"})
    assert (page.status, len(await watched.json("silences"))) == (200, 1)
