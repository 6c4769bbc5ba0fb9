"""The review on its schedule."""

import asyncio
import base64
import hashlib
import threading
from contextlib import closing

import pytest

from tests.support import history as h
from tests.support.history import DAY, END, START
from tests.support.programs import eventually
from tests.support.servers import Answer
from watcher.config.problems import ConfigError
from watcher.monitoring.state import ProbeState
from watcher.reports.review.period import Period
from watcher.service.reviewer import GRACE, Reviewer
from watcher.store import reviews, states
from watcher.store.async_store import AsyncStore
from watcher.store.connect import connect

PROBES = [{"name": "p", "kind": "http", "url": "http://127.0.0.1:9", "paused": True}]
WEEK = 7 * DAY


class Office:
    """Mondays at nine, on a clock that the test sets."""

    def __init__(self, project, store, server):
        self.project, self.store, self.now = project, store, 0.0
        self.statuses = {"/a": 200, "/b": 200}
        self.inbox = server(lambda seen: Answer(self.statuses[seen.path]))
        self.schedule()
        self.restart()

    def schedule(self, cron="0 9 * * 1", urls=None):
        urls = urls or [self.inbox.url.replace("http", "json") + path for path in self.statuses]
        review = {"review": {"cron": cron, "notify": urls}} if cron else {}
        self.config = self.project.write({"probes": PROBES} | review).load()

    def restart(self):
        self.reviewer = Reviewer(self.store, lambda: self.now)
        return self.reviewer

    async def at(self, *moments):
        for self.now in moments:
            await self.reviewer.tick(self.config)

    def files(self):
        return sorted((self.project.folder / "reviews").glob("*"))

    def asked(self):
        return [each.path for each in self.inbox.requests]


@pytest.fixture
async def office(project, server):
    with closing(connect(str(project.db))) as database:
        store = AsyncStore(database)
        made = Office(project, store, server)
        await made.at(START + DAY)
        yield made
        await store.aclose()


async def test_a_slot_is_written_once_and_sent_with_the_page_attached(office):
    await office.at(END - 1)
    assert (office.files(), office.reviewer.deadline) == ([], END + GRACE)
    await office.at(END, END + 60)
    office.restart()
    await office.at(END + 600)
    [file] = office.files()
    assert (file.name, office.asked()) == ("review-2025-09-15T090000Z.html", ["/a", "/b"])
    assert "2025-09-08 09:00 to 2025-09-15 09:00" in file.read_text()
    message = office.inbox.requests[0].json
    assert "1. No data" in message["message"]
    assert base64.b64decode(message["attachments"][0]["base64"]) == file.read_bytes()
    assert office.reviewer.deadline == END + WEEK + GRACE


async def test_only_the_place_that_failed_is_tried_again_and_meanwhile_it_is_overdue(office):
    office.statuses["/a"] = 403
    await office.at(END, END + 1)
    office.restart()
    await office.at(END + 2 * GRACE)
    assert (office.asked(), office.reviewer.deadline) == (["/a", "/b", "/a"], END + GRACE)
    office.statuses["/a"] = 200
    await office.at(END + 3 * GRACE, END + 4 * GRACE)
    assert (office.asked()[3:], len(office.files())) == (["/a"], 1)
    assert office.reviewer.deadline == END + WEEK + GRACE


async def test_the_file_and_its_folder_are_for_their_owner_alone(office):
    await office.at(END + WEEK)
    [file] = office.files()
    assert [each.stat().st_mode & 0o777 for each in (file, file.parent)] == [0o600, 0o700]


async def test_each_recipient_of_one_string_gets_the_review_once(office, server):
    ntfy = server(lambda seen: Answer(403 if seen.path == "/gone" else 200))
    text = f"ntfy://127.0.0.1:{ntfy.port}/good/gone, json://127.0.0.1:{office.inbox.port}/a"
    office.schedule(urls=text)
    await office.at(END)
    office.restart()
    await office.at(END + 2 * GRACE)
    assert sorted(seen.path for seen in ntfy.requests) == ["/gone", "/gone", "/good"]
    assert (office.asked(), office.reviewer.deadline) == (["/a"], END + GRACE)


async def test_a_url_that_an_older_release_noted_as_told_is_not_told_again(office, server):
    ntfy = server(Answer())
    url = f"ntfy://127.0.0.1:{ntfy.port}/one/two"
    office.schedule(urls=[url, f"json://127.0.0.1:{office.inbox.port}/a"])
    told = (hashlib.sha256(url.encode()).hexdigest()[:16],)
    made = reviews.PendingReview("title", "body", "<p>", written=True, told=told)

    def half_deliver(connection):
        reviews.advance(connection, office.config.shared.review[0].schedule, END)
        assert reviews.claim(connection, END, "old")
        assert reviews.save(connection, slot=END, holder="old", made=made)
        reviews.release(connection, slot=END, holder="old", finished=False)

    await office.store.write(half_deliver)
    await office.at(END + 600)
    assert (ntfy.requests, office.asked()) == ([], ["/a"])
    assert office.reviewer.deadline == END + WEEK + GRACE


async def test_a_folder_that_cannot_be_written_holds_up_no_message(office):
    (blocker := office.project.folder / "reviews").touch()
    await office.at(END)
    assert (office.asked(), office.reviewer.deadline) == (["/a", "/b"], END + GRACE)
    blocker.unlink()
    await office.at(END + 600)
    assert (len(office.files()), len(office.asked())) == (1, 2)


async def test_a_file_of_someone_elses_is_left_alone(office):
    theirs = office.project.folder / "reviews/review-2025-09-15T090000Z.html"
    theirs.parent.mkdir()
    theirs.write_text("mine")
    await office.at(END)
    assert (theirs.read_text(), len(office.files())) == ("mine", 2)


async def test_after_downtime_one_review_covers_the_gap_and_lists_the_slots_missed(office):
    office.restart()
    await office.at(END + 2 * WEEK + DAY, END + 2 * WEEK + 2 * DAY)
    [file] = office.files()
    assert "2025-09-08 09:00 to 2025-09-29 09:00" in file.read_text()
    assert "2 scheduled reviews did not arrive" in office.inbox.requests[0].json["message"]
    listed = h.figures(office.project, Period(START, END + 2 * WEEK))["missed"]["reviews"]
    assert [each["slot_at"][:10] for each in listed] == ["2025-09-15", "2025-09-22"]


async def test_a_review_that_never_arrives_stays_overdue_and_the_next_says_so(office):
    office.statuses["/b"] = 403
    await office.at(END, END + WEEK)
    assert office.reviewer.deadline == END + GRACE
    assert "It did not arrive everywhere." in office.files()[1].read_text()


async def test_of_two_daemons_one_takes_the_slot(office):
    office.now = END
    both = [office.reviewer, office.restart()]
    await asyncio.gather(*(each.tick(office.config) for each in both))
    office.now = END + 600
    await asyncio.gather(*(each.tick(office.config) for each in both))
    assert (len(office.files()), office.asked()) == (1, ["/a", "/b"])
    assert {each.deadline for each in both} == {END + WEEK + GRACE}


async def test_the_slot_of_a_daemon_that_died_is_taken_when_its_lease_ends(office):
    with h.writing(office.project) as connection:
        reviews.advance(connection, office.config.shared.review[0].schedule, END)
        assert reviews.claim(connection, END, "dead")
    await office.at(END + 1)
    assert office.files() == []
    with h.writing(office.project) as connection:
        connection.exec_driver_sql("UPDATE review_turns SET lease_until = 0")
    await office.at(END + 60)
    assert len(office.files()) == 1


async def test_it_waits_for_a_run_that_began_in_its_period(office):
    for running, now in ((True, END), (False, END + 10)):
        with h.writing(office.project) as connection:
            states.put(connection, "p", ProbeState(running=running, last_slot=END - 5))
        await office.at(now)
        assert len(office.files()) == (not running)


@pytest.mark.parametrize("crons", [["0 9 * * *"], [None, "0 9 * * 1"]])
async def test_no_slot_is_owed_from_before_a_schedule_was_set(office, crons):
    for cron in crons:
        office.schedule(cron)
        await office.at(END + 3600)
        assert (office.reviewer.deadline is None) == (cron is None)
    assert office.files() == []
    assert office.reviewer.deadline > END + 3600


async def test_a_message_under_way_at_shutdown_is_not_sent_again(office, server):
    go_on = threading.Event()
    office.inbox = server(lambda seen: go_on.wait(30) and Answer())
    office.schedule()
    looking = asyncio.create_task(office.at(END))
    await asyncio.to_thread(eventually, office.asked)
    looking.cancel()
    go_on.set()
    await asyncio.wait([looking])
    office.restart()
    await office.at(END + 1)
    assert (looking.cancelled(), office.asked()) == (True, ["/a", "/b"])


def teams(office, **crons):
    probes = [PROBES[0] | {"name": team, "labels": {"team": team}} for team in "ab"]
    url = office.inbox.url.replace("http", "json")
    entries = [
        {"cron": cron, "labels": {"team": team}, "notify": f"{url}/{team}"}
        for team, cron in crons.items()
    ]
    office.config = office.project.write({"probes": probes, "review": entries}).load()


async def test_one_teams_schedule_and_failures_do_not_disturb_anothers(office):
    teams(office, a="0 9 * * 1", b="0 9 * * 1")
    office.statuses["/a"] = 403
    await office.at(START + DAY, END)
    assert [file.name for file in office.files()] == [
        f"review-team-{team}-2025-09-15T090000Z.html" for team in "ab"
    ]
    titles = {seen.path: seen.json["title"] for seen in office.inbox.requests}
    assert titles["/b"].startswith("Review for team=b to 2025-09-15")
    assert office.reviewer.deadline == END + GRACE

    teams(office, b="0 9 * * 1", a="0 9 * * 3")
    await office.at(END + DAY)
    teams(office, b="0 9 * * 1")
    await office.at(END + 2 * DAY, END + WEEK)
    assert office.asked().count("/b") == 2
    assert "2025-09-15 09:00 to 2025-09-22 09:00" in office.files()[-1].read_text()
    assert office.reviewer.deadline == END + 2 * WEEK + GRACE


async def test_two_teams_can_miss_the_same_slot(office):
    teams(office, a="0 9 * * 1", b="0 9 * * 1")
    await office.at(START + DAY, END + WEEK)
    messages = [seen.json["message"] for seen in office.inbox.requests]
    assert ["1 scheduled review did not arrive" in message for message in messages] == [True] * 2


@pytest.mark.parametrize(
    ("review", "said"),
    [
        ([{"cron": "0 9 * * 1"}, {"cron": "0 9 1 * *"}], "duplicate review of 'all probes'"),
        ({"cron": "0 9 * * 1", "labels": {"team": "py"}}, "no probe has the labels team=py"),
    ],
)
def test_a_scheduled_review_needs_a_team_of_its_own(project, review, said):
    with pytest.raises(ConfigError, match=said):
        project.write({"probes": PROBES, "review": review}).load()
