"""What a review asks about, in which order, and what it remembers from earlier meetings."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.reports.review.test_formats import HOSTILE, Page, rendered
from tests.support import history as h
from tests.support.history import BEGINNING, DAY, END, HOUR, START, WEEK
from tests.support.people import ON_CALL
from tests.support.project import Project
from tests.support.runs import made_run
from watcher.monitoring.action_items import ActionEntry, ActionScope, ActionStep, Occurrence
from watcher.monitoring.entries import CorrectionEntry, NoteEntry
from watcher.monitoring.state import ProbeState
from watcher.reports.coverage import stored_coverage
from watcher.reports.review.decisions import agenda
from watcher.reports.review.formats import as_html, as_markdown, as_message
from watcher.reports.review.period import Period
from watcher.reports.review.scopes import scope_of_incident, scope_of_item
from watcher.service.coverage_log import log_coverage
from watcher.settings.label_filter import EVERY_PROBE, LabelFilter
from watcher.store import action_items, events, incidents, runs, uptimes

NEXT_WEEK = Period(END, END + 7 * DAY)
MEETING = END + HOUR
ITEM = "promise_broken:pays"


def probe(name, team):
    return {"name": name, "kind": "http", "url": "http://127.0.0.1:9", "labels": {"team": team}}


CONFIG = {
    "defaults": {"every": "1h"},
    "probes": [probe("card", "pay"), probe("bank", "pay"), probe("blog", "web")],
    "promises": [{"name": "pays", "text": "A payment goes through.", "probes": ["card", "bank"]}],
}


def fails(project, at, reason="timeout", name="card", *, recovers=True):
    """Store a short failure with its incident."""
    settings, row = project.load().probes[name], ProbeState()
    history = [made_run(at, reason, probe=name)]
    history += [made_run(at + n, probe=name) for n in range(1, 4 if recovers else 1)]
    with h.writing(project) as connection:
        for run in history:
            runs.add(connection, run)
            row = incidents.follow(connection, settings, run, row, run.ended_at)


def record(project, scope, at=MEETING, review_until=END, **fields):
    fields = {"text": "Add a retry", "owner": "Ana"} | fields
    entry = ActionEntry.model_validate(fields, context={"now": at})
    with h.writing(project) as connection:
        made = Occurrence(by=ON_CALL, at=at, review_until=review_until)
        return action_items.add(connection, entry, scope, made)


def decide(project, key=ITEM, **fields):
    item = agenda(h.reviewed(project)).item(key)
    return record(project, scope_of_item(item, EVERY_PROBE), **fields)


def take(project, step, at, review_until=None):
    with h.writing(project) as connection:
        made = Occurrence(by=ON_CALL, at=at, review_until=review_until)
        action_items.change(connection, 1, step, made)


def asked(project, period=WEEK, **options):
    return {item["item"]: item for item in h.figures(project, period, **options)["decisions"]}


@pytest.fixture
def broken(project):
    fails(project.write(CONFIG), START + DAY)
    return project


def test_an_action_is_carried_to_the_next_review_which_does_not_ask_again(broken):
    assert asked(broken)[ITEM]["seen"].startswith("“A payment goes through” (pays) was broken")
    decide(broken, due="friday")
    fails(broken, END + DAY)
    found = h.figures(broken, NEXT_WEEK)
    [action] = found["actions"]
    assert (action["owner"], action["due"], action["state"]) == ("Ana", "2025-09-19", "overdue")
    assert ITEM not in asked(broken, NEXT_WEEK)
    assert [(item["item"], item["actions"]) for item in found["decided"]] == [(ITEM, [1])]
    review = h.reviewed(broken, NEXT_WEEK)
    assert as_markdown(review).index("**Overdue:** Add") < as_markdown(review).index("## To decide")
    assert "Overdue: Add a retry" in as_message(review, None)[1]


@pytest.mark.parametrize("pruned", [False, True], ids=["stored", "pruned"])
@pytest.mark.parametrize(
    ("again", "is_asked"),
    [({}, False), ({"reason": "server_error"}, True), ({"name": "bank"}, True)],
    ids=["the same fault", "another reason", "another probe"],
)
def test_an_accepted_risk_hides_no_other_fault(broken, again, is_asked, pruned):
    decide(broken, accept_until="2025-12-01")
    fails(broken, END + DAY)
    fails(broken, END + 2 * DAY, **again)
    if pruned:
        h.pruned(broken, END + 9 * DAY, age=1)
    assert (ITEM in asked(broken, NEXT_WEEK)) is is_asked


def test_an_accepted_risk_hides_no_new_open_incident_or_recorded_fault(broken):
    decide(broken, accept_until="2025-12-01")
    with h.writing(broken) as connection:
        h.recorded(connection, "Charged twice", END + DAY, END + DAY, END + DAY, probe="card")
    fails(broken, END + 8 * DAY, recovers=False)
    for period in (NEXT_WEEK, Period(END + 7 * DAY, END + 14 * DAY)):
        assert asked(broken, period)[ITEM]["incidents"][0] > 1


@pytest.mark.parametrize(
    ("last_day", "state"), [("2025-09-22", "accepted"), ("2025-09-21", "expired")]
)
def test_the_review_asks_again_when_an_accepted_risk_has_expired(broken, last_day, state):
    decide(broken, accept_until=last_day)
    fails(broken, END + DAY)
    assert h.figures(broken, NEXT_WEEK)["actions"][0]["state"] == state
    assert (ITEM in asked(broken, NEXT_WEEK)) is (state == "expired")


@pytest.mark.parametrize(("day", "is_asked"), [(1, False), (3, True)])
def test_the_review_asks_again_if_a_fault_returns_after_its_action_is_done(broken, day, is_asked):
    decide(broken)
    take(broken, ActionStep.DONE, END + 2 * DAY)
    fails(broken, END + day * DAY)
    again = asked(broken, NEXT_WEEK).get(ITEM, {}).get("asked_again", "")
    assert ("Action 1 was marked done on 2025-09-17" in again) is is_asked


def test_an_action_for_an_incident_decides_the_item_that_tells_of_it(broken):
    with h.writing(broken) as connection:
        scope = scope_of_incident(incidents.get(connection, 1), EVERY_PROBE, END - HOUR)
    record(broken, scope, END - HOUR, None)
    assert ITEM not in asked(broken)
    take(broken, ActionStep.WITHDRAW, END - 60)
    assert ITEM in asked(broken)


def test_deciding_about_one_of_a_group_leaves_the_others_to_decide(project):
    project.write(CONFIG | {"promises": [{"name": "a"}]})
    decide(project, "no_detector")
    project.write(CONFIG | {"promises": [{"name": "a"}, {"name": "b"}]})
    assert asked(project, NEXT_WEEK)["no_detector"]["seen"].endswith(": b.")


def test_a_past_review_reads_as_it_did_at_the_end_of_its_meeting(project):
    fails(project.write(CONFIG), START + DAY, recovers=False)
    with h.writing(project) as connection:
        incidents.note(connection, 1, NoteEntry(text="DNS?", ticket="PAY-7"), ON_CALL, END - DAY)
    decide(project, due="2025-09-16")
    then = h.figures(project)
    assert (then["actions"][0]["state"], then["decided"][0]["item"]) == ("open", ITEM)
    beside = as_markdown(h.reviewed(project)).partition("## Promises")[0]
    assert "Incident 1: Still open. Ticket: PAY-7. Note by on-call" in beside

    take(project, ActionStep.DONE, END + 7 * DAY + HOUR, NEXT_WEEK.until)
    record(project, ActionScope(), END + DAY, None)
    with h.writing(project) as connection:
        incidents.note(connection, 1, NoteEntry(text="It was DNS"), ON_CALL, END + DAY)
        incidents.acknowledge(connection, 1, ON_CALL, END + DAY)
        incidents.resolve(connection, 1, ON_CALL, END + 2 * DAY)
        h.recorded(connection, "Found later", START, END + DAY, promise="pays")
    assert h.figures(project) == then
    assert [action["state"] for action in h.figures(project, NEXT_WEEK)["actions"]] == [
        "open",
        "done",
    ]


def test_a_recorded_fault_counts_as_corrected_and_nowhere_once_withdrawn(project):
    def corrected(**fields):
        with h.writing(project) as connection:
            entry = CorrectionEntry.model_validate(fields, context={"now": MEETING})
            incidents.correct(connection, 1, entry, ON_CALL, MEETING)
        return h.figures(project)

    with h.writing(project.write(CONFIG)) as connection:
        h.recorded(connection, "Mistyped", START - 920 * DAY, START, promise="pays")
    longest = corrected(began="2025-09-06T09:00Z")["incidents"]["current"]["longest_unseen"]
    assert longest["min_seconds"] == 2 * DAY
    found = corrected(withdraw=True)
    assert (found["incidents"]["detected"], found["promises"][0]["current"]["result"]) == (
        [],
        "no_data",
    )


@pytest.mark.parametrize("promise", ["slow", None])
def test_a_fault_of_92_days_ranks_above_short_ones(project, promise):
    names = [f"p{n}" for n in range(7)]
    promises = [{"name": name, "probes": name} for name in names] + [{"name": "slow"}]
    project.write({"probes": [probe(name, "x") for name in names], "promises": promises})
    for name in names:
        fails(project, START + DAY, name=name)
    with h.writing(project) as connection:
        h.recorded(connection, "Lost text", START - 91 * DAY, START + DAY, promise=promise)
    first = h.figures(project)["decisions"][0]
    assert (first["incidents"], "unseen for 92 d" in first["seen"]) == ([8], True)


@pytest.mark.parametrize(("hours", "result"), [(1, "not_known"), (160, "kept")])
def test_a_promise_is_not_known_if_the_watcher_was_down_for_much_of_the_week(
    project, hours, result
):
    h.stored(project.write(CONFIG), [made_run(START, probe="card")])
    with h.writing(project) as connection:
        uptimes.extend(connection, "one", BEGINNING, START + hours * HOUR)
    assert h.figures(project)["promises"][0]["current"]["result"] == result
    urgent = {key for key, item in asked(project).items() if item["grave"]}
    assert urgent == ({"watcher_blind", "promise_not_known"} if hours == 1 else set())


def test_the_page_does_not_grow_with_the_number_of_failing_probes(tmp_path):
    def size(count):
        (folder := tmp_path / str(count)).mkdir()
        probes = [probe(f"g{n // 2:03}-{n % 2}", "x") for n in range(count)]
        promises = [{"name": f"p{n:03}", "probes": f"g{n:03}-*"} for n in range(count // 3)]
        project = Project(folder).write({"probes": probes, "promises": promises})
        with h.writing(project) as connection:
            for name, settings in project.load().probes.items():
                runs.add(connection, run := made_run(START, "timeout", probe=name))
                incidents.follow(connection, settings, run, ProbeState(), run.ended_at)
        return len(as_html(h.reviewed(project), "https://w.test"))

    assert size(450) < 1.01 * size(150) < 200_000


@pytest.mark.parametrize("pruned", [False, True], ids=["stored", "pruned"])
def test_a_teams_review_has_only_what_the_team_owns(broken, pruned):
    fails(broken, START + DAY, name="blog", recovers=False)
    decide(broken)
    record(broken, ActionScope(team=LabelFilter.parse(["team=web"])), text="Move the blog")
    if pruned:
        h.pruned(broken, END + DAY, age=1)
    web, pay = (h.figures(broken, label=f"team={team}") for team in ("web", "pay"))
    assert (web["label"], web["promises"], len(pay["promises"])) == ("team=web", [], 1)
    for found, count, name, action in ((web, 1, "blog", 2), (pay, 4, "card", 1)):
        assert found["runs"]["current"]["runs"] == count
        assert sum(day["runs"] for day in found["days"]["current"]) == count
        assert [incident["probe"] for incident in found["incidents"]["detected"]] == [name]
        assert [listed["id"] for listed in found["actions"]] == [action]
    assert (web["without_verdict"], pay["without_verdict"]) == ([], ["bank"])
    review = h.reviewed(broken, label="team=web")
    assert as_markdown(review).startswith("# Operations review for team=web\n")
    assert "<title>Operations review for team=web," in as_html(review, None)


def test_a_shared_promise_is_judged_by_all_its_probes_in_each_teams_review(project):
    fails(project.write(CONFIG | {"promises": [{"name": "all", "probes": "*"}]}), START)
    assert "promise_broken:all" in asked(project, label="team=web")


def test_an_actions_text_stays_text_and_keeps_no_secret(broken):
    decide(broken, text=f"{HOSTILE}\n# hunter2hunter2", owner=HOSTILE)
    secret = {"headers": {"authorization": "Bearer hunter2hunter2"}}
    review = h.reviewed(
        broken.write(CONFIG | {"probes": [each | secret for each in CONFIG["probes"]]})
    )
    page, markdown = Page(as_html(review, None)), rendered(as_markdown(review))
    assert ("img" in page.tags, markdown.tags & {"a", "img", "em"}) == (False, set())
    assert page.text.count(HOSTILE) == markdown.text.replace("\u200b", "").count(HOSTILE) == 4
    assert "hunter2" not in page.text + markdown.text + str(h.figures(broken))


def test_postgresql_keeps_action_items_and_the_audit_log_lists_each_step(project, postgres_url):
    project.db = postgres_url
    fails(project.write(CONFIG), START + DAY)
    decide(project, due="2w")
    for _ in range(2):
        take(project, ActionStep.DONE, END + DAY)
    assert h.figures(project, NEXT_WEEK, label="team=pay")["actions"][0]["state"] == "done"
    with h.writing(project) as connection:
        logged = [entry.event.name for entry in events.audit(connection, 9)]
    assert logged == ["action_done", "action_record"]


@pytest.mark.parametrize(
    ("about", "limit", "is_asked"),
    [("item", "", True), ("incident", "team=pay", True), ("incident", "", False)],
)
def test_a_decision_settles_another_promise_only_if_it_was_meant_and_allowed_to(
    project, about, limit, is_asked
):
    shared = {"name": "shared", "probes": "*"}
    fails(project.write(CONFIG | {"promises": [*CONFIG["promises"], shared]}), START + DAY)
    item = agenda(h.reviewed(project)).item(ITEM)
    scope = scope_of_item(item, EVERY_PROBE)
    if about == "incident":
        scope = scope_of_incident(item.related[0], EVERY_PROBE, MEETING)

    record(project, replace(scope, limit=LabelFilter.parse([limit])))

    items = asked(project)
    assert (ITEM in items, "promise_broken:shared" in items) == (False, is_asked)


async def test_a_past_review_has_the_promises_and_the_coverage_of_its_time(broken):
    async def log_at(at):
        config, daemon = broken.load(), SimpleNamespace(now=at, started_at=0)
        with h.writing(broken) as connection:
            daemon.config, daemon.coverage = (
                config,
                stored_coverage(connection, config, at, served=False),
            )
        async with broken.runner() as runner:
            await log_coverage(runner.store, daemon)

    def promises(period):
        return {each["name"]: each["coverage"] for each in h.figures(broken, period)["promises"]}

    await log_at(END - DAY)
    then = promises(WEEK)
    paused = [probe | {"paused": True} for probe in CONFIG["probes"]]
    broken.write(CONFIG | {"probes": paused, "promises": [*CONFIG["promises"], {"name": "later"}]})
    await log_at(END + DAY)

    assert promises(WEEK) == then == {"pays": "unproven"}
    assert promises(NEXT_WEEK) == {"pays": "blind", "later": "no_detector"}
