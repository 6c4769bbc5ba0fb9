"""The review as people get it: from the command, and from a daemon in a browser."""

import json
import time

import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from tests.support import history as h
from tests.support.programs import eventually, program
from watcher.cli.main import app
from watcher.cli.options import UsageError

WEEK = {"since": "2025-09-08T09:00Z", "until": "2025-09-15T09:00Z"}


def command(project, *arguments):
    places = ["-c", project.config_path, "--db", project.db]
    words = ["review", *map(str, (*arguments, *places))]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    return result.stdout


def test_the_format_goes_by_the_option_then_the_file_then_is_markdown(project):
    project.write(h.CONFIG)
    assert command(project).startswith("# Operations review")
    assert json.loads(command(project, "--json"))["decisions"][0]["kind"] == "no_data"
    for name, options, opening in [
        ("new/a.HTML", [], "<!doctype html>"),
        ("a.json", [], "{"),
        ("a.txt", [], "# "),
        ("b.html", ["--format", "md"], "# "),
    ]:
        assert command(project, "-o", project.folder / name, *options) == ""
        assert (project.folder / name).read_text().startswith(opening)
    assert not project.db.exists()


def test_bad_arguments_are_refused(project):
    project.write(h.CONFIG)
    for arguments, said in [
        (["--format", "pdf"], "choose html, md or json"),
        (["--format", "html", "--json"], "disagree"),
        (["--until", "soon"], "--until: 'soon' is not a time"),
        (["-o", project.folder], "cannot write"),
        (["-o", project.db], "is the config or the database"),
    ]:
        with pytest.raises(UsageError, match=said):
            command(project, *arguments)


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
