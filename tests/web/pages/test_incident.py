"""An incident's first screen, and actions that apply only to what a page showed."""

import time
from dataclasses import replace

import pytest

from tests.support.cms import cycle
from tests.support.history import recorded, saying
from tests.support.people import ON_CALL
from tests.support.servers import Answer
from watcher.model.debt import Loss
from watcher.model.evidence import Exchange, Reply, Request, Visit
from watcher.model.reasons import Reached, Reason
from watcher.monitoring.entries import NoteEntry
from watcher.store import incidents, losses, page_queries
from watcher.web.pages.whereabouts import place_of_fault
from watcher.web.pages.words import reason_words

SEEN = ("shown", "news_count", "holder")
TWO_HOURS = {"for": "2h", "reason": "moving"}


@pytest.fixture
def answers():
    return [Answer(500)]


@pytest.fixture
async def watched(watch, server, answers):
    site = server(lambda _: answers[-1])
    about = {"description": "Customers can pay.", "labels": {"team": "pay"}}
    targets = {"site": {"base_url": site.url, "max_body": "1kB"}}
    watched = await watch({"url": "/basket", "target": "site", **about}, targets=targets)
    watched.site = site
    await watched.showing("/", "1 open incident")
    return watched


async def briefing(watched, number=1):
    return (await watched.get(f"/incidents/{number}")).briefing


async def test_after_500_then_503_then_a_pass_the_latest_result_is_at_the_top(watched, answers):
    first = await briefing(watched)
    assert f"Request GET {watched.site.url}/basket" in first
    for words in ("The server returned an error", "Customers can pay.", "team=pay", "Run now"):
        assert words in first
    for status in (200, 500, 503):
        answers.append(Answer(status))
        await watched.run_now()
    now, _, alert = (await briefing(watched)).partition("Alert said")
    assert ("status 503" in now, "status 500" in now, "status 500" in alert) == (True, False, True)

    answers.append(Answer(200))
    asked = (await watched.post("/incidents/1/run")).reply.url
    page = await watched.showing(asked, "The run that you asked for has ended: pass")
    assert page.path == "/incidents/1"
    assert "Now The latest run passed" in page.briefing
    assert "It is intermittent: 3 of 4 runs failed" in page.briefing
    assert "good runs in a row" in page.briefing
    failed = (await watched.json("runs?failed=1"))[0]
    probe_page = await watched.get("/probes/home")
    link = probe_page.html.partition("<dt>Last failure</dt>")[2].partition("</dd>")[0]
    assert (failed["id"] in link, " UTC" in link) == (True, True)


async def test_it_says_no_more_about_who_was_alerted_than_is_known(watched):
    assert "Alerted Not known. Prometheus may have" in await briefing(watched)
    snapshot = watched.daemon.snapshot
    watched.daemon.snapshot = lambda: replace(snapshot(), scraped_at=0.0)
    assert "Alerted No one. No notification is set up" in await briefing(watched)
    await watched.daemon.store.write(lambda c: incidents.mark_delivered(c, 1, 1, "slack", 1.0))
    await watched.as_person("Jonas", "/incidents/1/silence", **TWO_HOURS)
    text = await briefing(watched)
    assert "Alerted Yes, it was delivered to slack. Silenced Until" in text
    assert "by Jonas (unverified name): moving" in text


async def test_a_page_opened_before_a_new_alert_does_nothing_and_keeps_what_was_typed(
    watched, answers
):
    seen = (await watched.get("/incidents/1")).hidden(*SEEN)
    answers.append(Answer(200, "x" * 2000))
    await watched.run_now()
    for action, typed in [("ack", {"text": "mine"}), ("resolve", {}), ("silence", TWO_HOURS)]:
        page = await watched.post(f"/incidents/1/{action}", **seen, **typed)
        assert (page.status, "has had a new failure" in page.text) == (409, True)
        assert "The response was too large" in page.briefing
        assert all(value in page.html for value in typed.values())
    assert [entry["kind"] for entry in await watched.json("audit")] == ["trigger"]
    first_run = await watched.get(f"/runs/{(await watched.json('incidents/1'))['run']}")
    assert "/incidents/1/ack" not in first_run.addresses("form", "action")

    await watched.post("/incidents/1/ack", **page.hidden(*SEEN))
    assert (await watched.json("incidents/1"))["acknowledged_at"]


async def test_only_someone_who_saw_who_has_it_takes_it_over(watched):
    untaken = (await watched.get("/incidents/1")).hidden(*SEEN)
    for _ in range(2):
        page = await watched.as_person("Ana", "/incidents/1/ack", **untaken)
        assert "Taken by You, Ana (unverified name)" in page.briefing
    page = await watched.as_person("Ben", "/incidents/1/ack", **untaken)
    assert (page.status, "Taken by Ana (unverified name)" in page.briefing) == (409, True)
    assert "press Take over" in page.briefing
    assert (await watched.as_person("Ben", "/incidents/1/resolve", **untaken)).status == 409
    await watched.as_person("Ben", "/incidents/1/ack", **page.hidden(*SEEN))
    for path in ("/", "/incidents", "/probes/home"):
        assert "Ben (unverified name)" in (await watched.get(path)).text


async def test_a_logs_incident_says_that_acknowledging_closes_it_and_asks_first(watch, project):
    (project.folder / "calls.jsonl").write_text('{"tool": "refund"}\n')
    log = {"kind": "log", "file": "calls.jsonl", "from": "start", "tool_field": "tool"}
    watched = await watch(log | {"tools_from": ["search"]})
    await watched.showing("/", "1 open incident")
    assert "pressing Acknowledge lets a good run close it" in await briefing(watched)
    await watched.run_now()
    page = await watched.get("/incidents/1")
    assert f"Log file {project.folder}/calls.jsonl" in page.briefing
    assert "pressing Acknowledge closes this incident" in page.briefing
    assert "Acknowledge and close… This closes the incident at once" in page.briefing

    with (project.folder / "calls.jsonl").open("a") as file:
        file.write('{"tool": "cancel"}\n')
    for _ in range(2):
        await watched.run_now()
    page = await watched.post("/incidents/1/ack", **page.hidden(*SEEN))
    assert (page.status, "2 runs have found faults" in page.briefing) == (409, True)
    assert "cancel" in page.text.partition("Timeline")[2]

    page = await watched.post("/incidents/1/ack", **page.hidden(*SEEN))
    assert "The incident is now resolved." in page.text


async def test_the_request_that_is_shown_is_that_of_the_step_that_failed(watch, cms):
    cms.twist = lambda seen, answer: Answer(500) if seen.method == "DELETE" else answer()
    watched = await watch(cycle(), targets=cms.targets)
    await watched.showing("/", "open incident")
    assert f"Request DELETE {cms.server.url}/things/3 " in await briefing(watched)


async def test_the_request_that_is_shown_is_the_one_that_fails_now(watch, server):
    broken = {"/cart"}
    site = server(lambda seen: Answer(503 if seen.path in broken else 200))
    steps = {name: {"url": f"{site.url}/{name}"} for name in ("open", "cart")}
    watched = await watch({"kind": "flow", "steps": steps})
    await watched.showing("/", "1 open incident")
    assert f"Request GET {site.url}/cart " in await briefing(watched)

    broken = {"/open"}
    await watched.run_now()

    assert f"Request GET {site.url}/open " in await briefing(watched)


@pytest.mark.parametrize(
    ("reason", "message", "expected"),
    [
        ("expectation_failed", "read-back: $.n is 1 (expected 2)", "GET http://s/things"),
        ("not_delivered", "hook got no webhook within 1 s of create", "POST http://s/things"),
        (
            "resurrected",
            "it is back: read (GET http://s/things/3) shows it",
            "GET http://s/things/3",
        ),
        ("data_lost", "the kept object is gone", None),
    ],
)
def test_a_request_is_named_only_if_the_evidence_singles_it_out(reason, message, expected):
    requests = {
        "create": Request("POST", "http://s/things"),
        "hook": Request("INBOX", "no webhook yet"),
        "read-back": Request("GET", "http://s/things"),
        "read": Request("GET", "http://s/things/3"),
    }
    visits = [
        Visit(step, 0.0, (Exchange(request, 0.0, 0.0, Reached.ANSWERED, Reply()),))
        for step, request in requests.items()
    ]
    run = saying(0.0, reason, message)
    place = place_of_fault(run.faults[0].layer, run, visits, None, {})
    assert (place and place.text) == expected


async def test_only_the_losses_that_were_shown_are_accepted(watched):
    async def lose(marker, age):
        loss = Loss("data_lost", age, marker, 0.0, f"{marker} is gone")
        await watched.daemon.store.write(lambda c: losses.add(c, "home", loss))

    await lose("first", 60.0)
    await watched.fail_with("data_lost")
    page = await watched.get("/incidents/1")
    assert "or the loss is accepted" in page.briefing
    shown = page.hidden("losses")
    await lose("second", 120.0)
    for path in ("/probes/home/accept_loss", "/incidents/1/accept_loss"):
        page = await watched.post(path, **shown)
        assert (page.status, await watched.json("audit")) == (409, [])
    assert "second is gone" in page.briefing
    await watched.post("/incidents/1/accept_loss", **page.hidden("losses"))
    assert await watched.daemon.store.read(lambda c: losses.of_probe(c, "home")) == []


async def test_run_now_is_never_answered_by_someone_elses_earlier_run(watched, answers):
    mine = (await watched.get("/incidents/1")).hidden("shown")
    answers.append(Answer(200))
    theirs = (await watched.as_person("Ana", "/probes/home/run", **mine)).reply.url
    await watched.showing(theirs, "The run that you asked for has ended: pass")
    answers.append(Answer(500))
    for _ in range(2):  # the second click comes only after the run has ended
        asked = (await watched.as_person("Ben", "/incidents/1/run", **mine)).reply.url
        await watched.showing(asked, "has ended: The server returned an error")
    assert len(await watched.json("runs")) == 3
    assert f"/runs/{asked.params['asked']}" in (await watched.get("/audit")).addresses()


async def test_a_silence_needs_a_unit_is_extended_and_ends_only_as_it_was_shown(watched):
    page = await watched.post("/probes/home/silence", **TWO_HOURS | {"for": "2"})
    assert (page.status, "write 2h for hours" in page.text) == (400, True)
    before = await watched.as_person("Ana", "/probes/home/silence", **TWO_HOURS)
    page = await watched.post("/probes/home/silence", **TWO_HOURS | {"for": "1h"})
    assert (page.status, "already lasts until" in page.text) == (400, True)
    after = await watched.as_person("Ben", "/incidents/1/silence", **TWO_HOURS | {"for": "4h"})
    assert "that silence was extended" in after.text
    for path in ("/silences/end", "/probes/home/unsilence", "/incidents/1/unsilence"):
        page = await watched.post(path, **before.hidden("silence", "until"))
        assert (page.status, "Ben (unverified name) has extended" in page.text) == (409, True)
    assert [silence["by"] for silence in await watched.json("silences")] == ["Ben"]

    await watched.http.post("/api/v1/silences?label=team=pay", json=TWO_HOURS | {"probe": "*"})
    page = await watched.post("/silences/end", **after.hidden("silence", "until"))
    assert ("another is in force" in page.text, "has ended" in page.text) == (True, False)
    assert "* with team=pay" in page.text
    assert "The silence has ended." in (await watched.post("/silences/end", silence=2)).text


async def test_a_ticket_is_removed_and_a_recorded_fault_is_corrected_and_withdrawn(watched):
    fault = {"summary": "links are lost", "began": "920d ago", "detected": "now"}
    await watched.http.post("/api/v1/incidents", json=fault)
    ticket = (await watched.post("/incidents/2/note", ticket="OPS-11")).hidden("ticket")
    for typed, words in [({"began": "soon"}, "began:"), ({"probe": "hom"}, "no probe 'hom'")]:
        page = await watched.post("/incidents/2/correct", reason="my typo", **typed)
        assert (page.status, words in page.text, "my typo" in page.html) == (400, True, True)
    for _ in range(2):
        await watched.post("/incidents/2/remove_ticket", **ticket)
        page = await watched.post("/incidents/2/correct", began="92d ago")
    assert "Since 92 d ago" in page.briefing
    assert "until someone presses Resolve" in page.briefing
    assert (page.text.count("Corrected when it began"), page.text.count("Removed the")) == (1, 1)
    assert (await watched.json("incidents/2"))["tickets"] == []

    assert "#2 withdrawn" in (await watched.post("/incidents/2/withdraw")).text
    assert "#2 withdrawn" in (await watched.get("/incidents")).text
    page = await watched.post("/incidents/1/withdraw")
    assert (page.status, "only a fault that a person recorded" in page.text) == (400, True)


async def test_incidents_are_found_by_reason_number_ticket_note_summary_and_name(
    watched, monkeypatch
):
    def enter(connection):
        for number in range(2, 205):
            recorded(connection, f"fault number {number}.", 1.7e9, 1.71e9)

    await watched.daemon.store.write(enter)
    note = {"text": "The Pool was empty", "ticket": "https://t.example/?id=77"}
    await watched.as_person("Priya", "/incidents/3/note", **note)

    async def search(query):
        page = await watched.get(f"/incidents?q={query}")
        links = (link for link in page.addresses() if link.startswith("/incidents/"))
        return [int(link.rpartition("/")[2]) for link in links], page

    for query, numbers in {
        "server_error": [1],
        "%234": [4],
        "t.example/?id=77": [3],
        "pool+empty": [3],
        "priya": [3],
        '"number+12."': [12],
        "%23999": [],
    }.items():
        assert (await search(query))[0] == numbers, query

    monkeypatch.setattr(page_queries, "INCIDENTS_SEARCHED", 200)
    numbers, page = await search("pool")
    assert (numbers, "Only 200 incidents are searched at a time" in page.text) == ([], True)
    assert "/incidents/3" in (await watched.get(page.following())).addresses()
    assert (await search("%234"))[0] == [4]


async def test_the_timeline_and_the_audit_log_are_paged_newest_first(watched):
    def enter(connection):
        for number in range(70):
            incidents.note(connection, 1, NoteEntry(text=f"step {number}."), ON_CALL, time.time())

    await watched.daemon.store.write(enter)
    for path in ("/incidents/1", "/audit"):
        first = await watched.get(path)
        second = await watched.get(first.following())
        assert (first.text.count("Wrote a note: "), second.text.count("Wrote a note: ")) == (50, 20)
        assert first.text.index(
            "on-call (unverified name) Wrote a note: step 69."
        ) < first.text.index("p 68.")
        assert second.following() is None
    assert {"/incidents/1", "/probes/home"} <= set(second.addresses())


def test_every_reason_has_words_of_its_own():
    spelled_out = {reason.replace("_", " ").capitalize() for reason in Reason}
    words = {reason_words(reason) for reason in Reason}
    assert (len(words), words & spelled_out) == (len(Reason), set())
