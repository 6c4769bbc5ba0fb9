"""The review as a daemon serves it, in a browser."""

import time

from playwright.sync_api import sync_playwright

from tests.support import history as h
from tests.support.programs import eventually, program

WEEK = {"since": "2025-09-08T09:00Z", "until": "2025-09-15T09:00Z"}


def test_a_daemon_serves_the_review_and_writes_it_on_its_schedule(project):
    probe = {"name": "p", "kind": "http", "url": "http://127.0.0.1:9", "paused": True}
    project.write({"probes": [probe], "review": {"cron": "*/2 * * * * *"}})
    with h.writing(project) as connection:
        h.recorded(connection, "<b>Lost paragraphs</b>", h.START - 91 * h.DAY, h.START + h.DAY)
    with project.serve() as served, sync_playwright() as playwright:
        found = served.http.get("/review", params=WEEK | {"format": "json"}).json()
        [printed] = project.json("review", "--since", WEEK["since"], "--until", WEEK["until"])
        assert found | {"built_at": 0} == printed | {"built_at": 0}
        assert served.http.get("/review?format=pdf").status_code == 400
        assert "since:" in served.http.get("/review?since=x&format=md").json()["error"]

        browser = playwright.chromium.launch(
            executable_path=program("chromium", "chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        page = browser.new_page(viewport={"width": 360, "height": 700})
        policy = page.goto(f"{served.url}/review").headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        for since, shown in (('"><b>', "is not a time"), ("7d", "92 d: <b>Lost paragraphs</b>")):
            page.get_by_label("Since").fill(since)
            page.get_by_label("Until").fill(WEEK["until"])
            with page.expect_navigation():
                page.get_by_label("Until").press("Enter")
            assert shown in page.inner_text("main")
            assert page.get_by_label("Since").input_value() == since
        assert page.evaluate("getComputedStyle(document.body).margin") == "0px"
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.get_by_role("link", name="recorded fault").click()
        page.wait_for_url(f"{served.url}/incidents/1")
        browser.close()

        eventually(lambda: list(project.folder.glob("reviews/review-*.html")))
        assert served.metric("watcher_review_deadline_timestamp_seconds") > time.time()
