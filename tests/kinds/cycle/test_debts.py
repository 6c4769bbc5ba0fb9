"""A debt ends on evidence that its object is gone, and on nothing less."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from tests.support.agent import CYCLE, result
from tests.support.cms import BY_MARKER, THEIRS, Cache, readme
from tests.support.debts import count, heal, leave_one, leftovers, let_a_day_pass, on, sweep, writes
from tests.support.programs import eventually
from tests.support.servers import HANG_UP, Answer

NOT_FOUND = Answer(404, "<html><h1>Not Found</h1></html>")
MAINTENANCE = Answer(200, "<html><h1>Back soon</h1></html>", {"content-type": "text/html"})
SOURCE = {"read": {"source": True}}


def from_the_delete_on(cms, reply, *, the_delete=None):
    def twist(seen, answer):
        if seen.method == "DELETE" and the_delete:
            return the_delete
        return reply if count(cms, "DELETE") else answer()

    cms.twist = twist


@pytest.mark.parametrize(
    "reply", [Answer(200, {"deleted": True}), Answer(202), Answer(204)], ids=lambda r: str(r.status)
)
async def test_a_delete_that_removes_nothing_is_listed_and_stops_the_creating(project, cms, reply):
    on(cms, "DELETE", reply, carried_out=False)
    runs = [await project.run(readme(max_leftovers=2), targets=cms.targets) for _ in range(3)]
    assert [run.reasons for run in runs] == [
        *[["stale_read", "cleanup_failed"]] * 2,
        ["cleanup_failed"],
    ]
    assert (count(cms, "POST"), count(cms, "DELETE")) == (2, 2)
    listed = project.cli("cleanup")
    assert (listed.returncode, listed.stdout.count("LEFT"), count(cms, "DELETE")) == (1, 2, 2)
    assert "`source: true`" in listed.stdout


@pytest.mark.parametrize("steps", [SOURCE, BY_MARKER], ids=["a source", "by the marker"])
async def test_an_accepted_delete_is_retried_where_that_is_safe(project, cms, steps):
    on(cms, "DELETE", Answer(204), carried_out=False)
    steps = {name: step for name, step in steps.items() if name != "update"}
    run = await project.run(readme(steps, without=["find"]), targets=cms.targets)
    heal(cms)
    assert run.reasons == [
        "write_lost" if "source" in steps["read"] else "stale_read",
        "cleanup_failed",
    ]
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


@pytest.mark.parametrize("expect", [{}, {"expect": {"json": {"$.data.deleted": True}}}])
async def test_a_graphql_delete_that_answers_with_errors_is_retried(project, cms, expect):
    refusal = Answer(200, {"data": None, "errors": [{"message": "denied"}]})
    on(cms, "DELETE", refusal, carried_out=False)
    run = await project.run(readme({"delete": expect}), targets=cms.targets)
    heal(cms)
    assert run.reasons == ["expectation_failed", "cleanup_failed"]
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


@pytest.mark.parametrize("without", [[], ["find"]], ids=["with find", "with one reader"])
async def test_a_404_to_everything_settles_nothing(project, cms, without):
    from_the_delete_on(cms, NOT_FOUND)
    await project.run(readme(without=without), targets=cms.targets)
    let_a_day_pass(project)
    during = project.cli("cleanup")
    assert (during.returncode, "gone " in during.stdout) == (1, False)
    assert "a proxy could answer that too" in during.stdout

    heal(cms)
    del cms.things["3"]
    assert ((await project.run()).outcome, await leftovers(project)) == ("pass", [])


@pytest.mark.parametrize("without", [[], ["find"]], ids=["with find", "with one reader"])
async def test_a_404_to_everything_after_an_ignored_delete_is_found_out(project, cms, without):
    from_the_delete_on(cms, NOT_FOUND, the_delete=Answer(204))
    await project.run(readme(without=without), targets=cms.targets)
    let_a_day_pass(project)
    for _ in range(4):  # the record outlasts any number of runs in the outage
        await project.run()

    heal(cms)
    assert (await project.run()).reasons == ["resurrected"]
    listed = project.cli("cleanup")
    assert (listed.returncode, listed.stdout.count("LEFT"), len(cms.things)) == (1, 1, 3)


async def test_where_only_404s_can_be_had_the_next_run_shows_that_the_target_works(project, cms):
    def twist(seen, answer):
        if seen.method == "GET" and seen.path == "/things":
            return NOT_FOUND
        return (
            answer() and HANG_UP
            if seen.path == "/things/3" and seen.method == "DELETE"
            else answer()
        )

    cms.twist = twist
    await project.run(readme(without=["find"], max_leftovers=1), targets=cms.targets)
    assert [(debt.settled, debt.possible) for debt in await sweep(project)] == [(False, True)]
    await project.run()
    assert not [debt for debt in await leftovers(project) if debt.values["id"] == 3]


@pytest.mark.parametrize(
    "reply",
    [MAINTENANCE, Answer(200, {"status": "maintenance"}), Answer(200, {"error": "no database"})],
    ids=["a page", "other JSON", "an error"],
)
async def test_a_200_from_something_else_is_an_error_and_the_debt_stays(project, cms, reply):
    from_the_delete_on(cms, reply)
    run = await project.run(readme(), targets=cms.targets)
    assert (run.reason, len(await leftovers(project))) == ("expectation_failed", 1)
    assert [debt.settled for debt in await sweep(project)] == [False]
    heal(cms)
    [debt] = await sweep(project)
    assert debt.settled == (cms.things == THEIRS) == (reply.body != {"status": "maintenance"})


async def test_one_page_for_the_delete_and_the_read_is_no_absence_on_a_site_of_pages(project, cms):
    def twist(seen, answer):
        if count(cms, "DELETE"):
            return Answer(200, f"<html>Back soon. Request a{len(cms.server.requests)}f</html>")
        reply = answer()
        return Answer(200, f"<html>{reply.body}</html>") if seen.method == "GET" else reply

    cms.twist = twist
    run = await project.run(readme(without=["find"]), targets=cms.targets)
    assert (run.reason, len(await leftovers(project))) == ("expectation_failed", 1)


@pytest.mark.parametrize(
    ("shown", "gone"),
    [
        (lambda thing: {"data": {"thing": thing}}, {"data": {"thing": None}}),
        (lambda thing: {"kind": "list", "items": [thing]}, {"kind": "list"}),
        (lambda thing: [thing], []),
        (lambda thing: thing, {}),
        (lambda thing: thing, "null"),
        (lambda thing: thing, ""),
    ],
    ids=["GraphQL", "an omitted list", "a list", "an empty object", "null", "no body"],
)
async def test_the_usual_ways_to_say_200_and_nothing_are_absences(project, cms, shown, gone):
    def twist(seen, answer):
        reply = answer()
        if seen.method != "GET" or seen.path == "/things":
            return reply
        return Answer(200, shown(reply.body) if reply.status == 200 else gone)

    cms.twist = twist
    run = await project.run(readme(), targets=cms.targets)
    assert (run.outcome, await leftovers(project)) == ("pass", [])


def by_account(cms, owners):
    cms.twist = lambda seen, answer: (
        answer()
        if seen.headers["authorization"] in owners
        else Answer(200, [])
        if seen.path == "/things"
        else Answer(404, {"error": "no such thing"})
    )


@pytest.mark.parametrize("place", ["target", "step"])
async def test_another_accounts_404_settles_nothing_and_a_renewed_token_pays(project, cms, place):
    probe, header = readme(), {"Authorization": "Bearer ${TOKEN}"}
    for holder in [cms.targets["cms"]] if place == "target" else probe["steps"].values():
        holder["headers"] = header
    project.env["TOKEN"] = "first-token"
    await leave_one(project, cms, probe)
    by_account(cms, ["Bearer first-token", "Bearer renewed-token"])
    let_a_day_pass(project)

    project.env["TOKEN"] = "other-token"
    [debt] = await sweep(project)
    assert (debt.settled, "other credentials" in debt.note) == (False, True)
    project.env["TOKEN"] = "renewed-token"
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


async def test_a_new_password_is_the_same_account(project, cms):
    cms.targets["cms"]["auth"] = {"basic": {"username": "probe", "password": "${PASSWORD}"}}
    project.env["PASSWORD"] = "first-password"
    await leave_one(project, cms, readme())
    del cms.things["3"]
    project.env["PASSWORD"] = "second-password"
    assert ((await project.run()).outcome, await leftovers(project)) == ("pass", [])


async def test_creates_in_doubt_are_possible_count_for_nothing_and_are_looked_for(project, cms):
    cms.twist = lambda seen, answer: (
        ((seen.method == "POST" and answer()) and Answer(503)) or Answer(503)
    )
    runs = [await project.run(readme(max_leftovers=1), targets=cms.targets) for _ in range(3)]
    assert [run.reasons for run in runs] == [["server_error"]] * 3
    assert len(cms.server.requests) == 3 * 2, "an outage gets no more requests as it goes on"
    assert [(line["possible"], line["settled"]) for line in project.json("cleanup")] == [
        (True, False)
    ] * 3
    assert project.cli("cleanup").stdout.count("POSSIBLE") == 3
    with project.write({"targets": cms.targets, "probes": [readme(paused=True)]}).serve() as served:
        assert served.metric("watcher_leftovers") == 0
        assert "possible" in served.http.get("/").text
    heal(cms)
    await project.run(readme(), targets=cms.targets)
    assert (cms.things, [d.note for d in await leftovers(project) if not d.possible]) == (
        THEIRS,
        [],
    )


async def test_a_create_in_doubt_that_never_landed_is_settled_by_a_later_search(project, cms):
    on(cms, "POST", Answer(503), carried_out=False)
    await project.run(readme(), targets=cms.targets)
    assert [debt.settled for debt in await sweep(project)] == [False]
    let_a_day_pass(project)
    assert [debt.settled for debt in await sweep(project)] == [False], (
        "nothing shows that find works"
    )
    heal(cms)
    assert ((await project.run()).outcome, await leftovers(project)) == ("pass", [])


async def test_a_search_whose_empty_answer_is_cached_hides_no_late_create(project, cms):
    pending, cache = [], Cache("/things")
    cms.twist = lambda seen, answer: (
        pending.append(answer) or Answer(503) if seen.method == "POST" else cache(seen, answer)
    )
    await project.run(readme(), targets=cms.targets)
    pending[0]()
    let_a_day_pass(project)
    await sweep(project)
    assert cms.things == THEIRS


async def test_possible_objects_can_be_forgotten_together(project, cms):
    await leave_one(project, cms, readme(without=["find"]))
    cms.twist = lambda seen, answer: Answer(503)
    for _ in range(2):
        await project.run()
    assert len(project.json("cleanup", "--forget", "possible")) == 2
    assert [debt.values["id"] for debt in await leftovers(project)] == [3]


async def test_a_tools_create_that_is_applied_and_answers_with_an_error_is_possible(project, agent):
    def twist(method, params):
        if params.get("name") == "add":
            agent.notes[7] = params["arguments"]["text"]
        elif params.get("name") == "all" and twist.back:
            notes = [{"id": key, "text": text} for key, text in agent.notes.items()]
            return result("Found.", structuredContent={"notes": notes})
        return result("busy", error=True) if "name" in params and not twist.back else None

    agent.twist, twist.back = twist, False
    find = {"tool": "all", "capture": {"id": "$.notes[*].id"}}
    run = await project.run(
        CYCLE | {"steps": CYCLE["steps"] | {"find": find}}, targets=agent.targets
    )
    assert (run.reasons, [d.possible for d in await leftovers(project)]) == (
        ["unclassified"],
        [True],
    )
    twist.back = True
    assert ([debt.settled for debt in await sweep(project)], agent.notes) == ([True], {})


@pytest.mark.parametrize("delete", [404, 204])
async def test_an_id_that_is_a_path_stays_listed_until_its_url_is_corrected(
    project, server, delete
):
    notes = {}

    def shelves(seen):
        name = seen.path.removeprefix("/v1/")
        if seen.method == "POST":
            notes["shelves/a/notes/7"] = {"name": "shelves/a/notes/7"} | seen.json
            return Answer(200, notes["shelves/a/notes/7"])
        if name == "shelves/a/notes":
            return Answer(200, {"notes": [*notes.values()]} if notes else {})
        if name not in notes:
            return Answer(delete if seen.method == "DELETE" else 404)
        return Answer(200, notes.pop(name) and {} if seen.method == "DELETE" else notes[name])

    def probe(url):
        steps = {
            "create": {"url": "/v1/shelves/a/notes", "capture": {"name": "$.name"}},
            "read": {"url": url},
            "list": {"url": "/v1/shelves/a/notes"},
            "delete": {"url": url},
        }
        return readme(steps, without=["find"])

    targets = {"cms": {"base_url": server(shelves).url}}
    run = await project.run(probe("/v1/{{ name }}"), targets=targets)
    let_a_day_pass(project)
    listed = project.cli("cleanup")
    assert (listed.returncode, listed.stdout.startswith("LEFT"), len(notes)) == (1, True, 1)
    assert all("write {{ name | path }}" in text for text in (run.summary, listed.stdout))

    project.write({"targets": targets, "probes": [probe("/v1/{{ name | path }}")]})
    assert ([debt.settled for debt in await sweep(project)], notes) == ([True], {})
    assert (await project.run()).outcome == "pass"


async def test_a_full_list_that_no_longer_has_the_object_proves_nothing(project, cms):
    def newest(seen, answer):
        reply = answer()
        return (
            Answer(200, reply.body[::-1][:3])
            if seen.target.startswith("/things?_")
            or (seen.target == "/things" and seen.method == "GET")
            else reply
        )

    cms.twist = lambda seen, answer: (
        Answer(500) if seen.method == "DELETE" else newest(seen, answer)
    )
    await project.run(readme({"list": {}}, without=["find"]), targets=cms.targets)
    cms.things |= {str(n): {"id": n, "title": "newer"} for n in range(10, 14)}
    cms.twist = lambda seen, answer: (
        Answer(503) if seen.path == "/things/3" else newest(seen, answer)
    )
    assert [debt.settled for debt in await sweep(project)] == [False]
    cms.twist = newest
    assert ([debt.settled for debt in await sweep(project)], "3" in cms.things) == ([True], False)


@pytest.mark.parametrize("status", [400, 404])
async def test_a_server_that_refuses_unknown_parameters_is_still_swept(project, cms, status):
    await leave_one(project, cms, readme())
    cms.twist = lambda seen, answer: Answer(status) if "_" in seen.query else answer()
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


async def test_a_find_that_cannot_see_the_object_does_not_excuse_ignored_deletes(project, cms):
    def twist(seen, answer):
        if "find" in seen.query:
            return Answer(200, [])
        return Answer(204) if seen.method == "DELETE" else answer()

    cms.twist = twist
    runs = [await project.run(readme(max_leftovers=1), targets=cms.targets) for _ in range(3)]
    assert (runs[-1].reasons, count(cms, "POST")) == (["cleanup_failed"], 1)
    assert len(await leftovers(project)) == 1


@pytest.mark.parametrize("first_read", [None, Answer(503)], ids=["seen before", "not seen before"])
async def test_a_parent_whose_delete_does_nothing_stays_listed(project, cms, first_read):
    def twist(seen, answer):
        if seen.path != "/things/3":
            return answer()
        is_first = [request.path for request in cms.server.requests].count("/things/3") == 1
        return Answer(204) if seen.method == "DELETE" else (is_first and first_read) or answer()

    cms.twist = twist
    folder = {"method": "POST", "url": "/things", "json": {"title": "folder {{ marker }}"}}
    parent = {
        "setup": {"folder": folder | {"capture": {"folder": "$.id"}}},
        "teardown": {"folder": {"method": "DELETE", "url": "/things/{{ folder }}"}},
    }
    await project.run(readme(without=["find"], **parent), targets=cms.targets)
    [debt] = await sweep(project)
    assert (debt.settled, debt.possible, writes(cms).count("DELETE /things/3")) == (False, False, 1)


def with_sessions(cms, hang_at=None):
    """Django's way: a page sets the CSRF token, and a POST that repeats it gives a session."""
    cms.logins = 0

    def twist(seen, answer):
        if seen.path == "/login" and seen.method == "GET":
            token = f"csrf-token-{len(cms.server.requests)}"
            return Answer(200, f'<input name="csrf" value="{token}">', {"set-cookie": f"c={token}"})
        cookie = seen.headers.get("cookie", "")
        if seen.path == "/login":
            form = parse_qs(seen.body.decode())
            if f"c={form['csrf'][0]}" not in cookie or form["password"] != ["the-password"]:
                return Answer(200, '<html>Try again: <input type="password">')
            cms.logins += 1
            return Answer(200, "Welcome", {"set-cookie": f"session=number-{cms.logins}"})
        if f"session=number-{cms.logins}" not in cookie:
            return Answer(404)
        if seen.method == "DELETE" and f"c={seen.headers['x-csrftoken']}" not in cookie:
            return Answer(403)
        if seen.method == "GET" and cms.logins == hang_at:
            cms.server.closing.wait(20)
        return answer()

    cms.twist = twist
    csrf = {"csrf": {"regex": 'value="(.*?)"'}}
    form = {"csrf": "{{ csrf }}", "user": "probe", "password": "${PASSWORD}"}
    setup = {
        "page": {"url": "/login", "capture": csrf},
        "login": {"method": "POST", "url": "/login", "form": form},
        "other": {"method": "POST", "url": "/things", "json": {"title": "made once"}},
    }
    return readme({"delete": {"headers": {"X-CSRFToken": "{{ csrf }}"}}}, setup=setup)


async def test_after_a_kill_the_sweep_logs_in_again_and_repeats_no_other_write(project, cms):
    project.env["PASSWORD"] = "the-password"
    project.write({"targets": cms.targets, "probes": [with_sessions(cms, hang_at=1)]})
    with project.start("run", log=project.folder / "log") as process:
        eventually(lambda: "GET /things/4" in cms.server.lines)
        process.kill()
    waiting = project.cli("cleanup")
    assert ("no leftovers" in waiting.stdout, "run this again" in waiting.stderr) == (False, True)
    with closing(sqlite3.connect(project.db)) as connection, connection:
        connection.execute("UPDATE debts SET lease_until = 0")
    let_a_day_pass(project)

    project.env["PASSWORD"] = "a-wrong-password"
    assert "could not log in: setup.login gave status 200" in project.cli("cleanup").stdout
    project.env["PASSWORD"] = "the-password"
    assert project.cli("cleanup").stdout.startswith("gone ")
    assert [thing["title"] for thing in cms.things.values()][2:] == ["made once"]


async def test_a_sweep_in_the_middle_of_a_run_leaves_that_runs_session_alone(project, cms):
    project.env["PASSWORD"] = "the-password"
    probe, twist = with_sessions(cms), cms.twist
    cms.twist = lambda seen, answer: (
        twist(seen, lambda: answer() and Answer(503))
        if b"canary" in seen.body
        else twist(seen, answer)
    )
    del probe["setup"]["other"]
    finding = cms.twist
    cms.twist = lambda seen, answer: Answer(503) if "find" in seen.query else finding(seen, answer)
    await project.run(probe, targets=cms.targets)
    assert [debt.possible for debt in await leftovers(project)] == [True]
    cms.twist = twist
    run = await project.run()
    assert (run.outcome, cms.logins, cms.things, await leftovers(project)) == (
        "pass",
        2,
        THEIRS,
        [],
    )


async def test_a_debt_of_the_first_release_is_paid(project, cms):
    dump = (Path(__file__).parents[2] / "store/formats/0008.sql").read_text()
    with closing(sqlite3.connect(project.db)) as old:
        old.executescript(dump.replace("http://127.0.0.1:36933", cms.server.url))
    project.write({"probes": [{"name": "p", "kind": "http", "url": cms.server.url}]})
    [debt] = await leftovers(project)
    cms.things["3"] = {"id": 3, "title": f"canary {debt.marker}"}
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


async def test_a_delete_that_only_takes_it_off_the_list_settles_nothing(project, cms):
    def twist(seen, answer):
        if seen.method == "DELETE" and count(cms, "DELETE") == 1:
            return Answer(500)
        unlisted = count(cms, "DELETE") and seen.path == "/things"
        return Answer(200, [*THEIRS.values()]) if unlisted else answer()

    cms.twist = twist
    await project.run(readme({"list": {}}, without=["find"]), targets=cms.targets)
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


async def test_an_envelope_with_another_code_is_no_absence(project, cms):
    def twist(seen, answer):
        if count(cms, "DELETE"):
            return Answer(200, {"code": 50300, "data": None})
        reply = answer()
        return reply if seen.body else Answer(200, {"code": 0, "data": reply.body})

    cms.twist = twist
    run = await project.run(readme(without=["find"]), targets=cms.targets)
    assert (run.reason, len(await leftovers(project))) == ("expectation_failed", 1)


@pytest.mark.parametrize(
    "hits",
    [[{"id": n, "title": "theirs"} for n in range(100, 120)], [{"id": 3}]],
    ids=["a full page of others", "bare ids"],
)
async def test_hits_that_could_include_the_object_unseen_prove_nothing(project, cms, hits):
    cms.twist = lambda seen, answer: answer() and Answer(504) if seen.body else Answer(200, hits)
    await project.run(readme(), targets=cms.targets)
    let_a_day_pass(project)
    assert [debt.settled for debt in await sweep(project)] == [False]


@pytest.mark.parametrize("status", [403, 500])
async def test_a_blind_find_does_not_keep_a_failed_delete_from_being_retried(project, cms, status):
    def twist(seen, answer):
        if seen.method == "DELETE" and count(cms, "DELETE") == 1:
            return Answer(status)
        return Answer(200, []) if "find" in seen.query else answer()

    cms.twist = twist
    await project.run(readme(), targets=cms.targets)
    await (sweep(project) if status == 403 else project.run())
    assert (cms.things, await leftovers(project)) == (THEIRS, [])


async def test_a_login_in_a_raw_body_names_the_account(project, cms):
    cms.targets["cms"]["auth"] = {"login": {"method": "POST", "url": "/login", "body": "${LOGIN}"}}
    project.env["LOGIN"] = "user=first&password=the-password"

    def twist(seen, answer):
        if seen.path == "/login":
            return Answer(200)
        return Answer(500) if (seen.method, seen.path) == ("DELETE", "/things/3") else answer()

    cms.twist = twist
    await project.run(readme(), targets=cms.targets)
    del cms.things["3"]
    for login, listed in (("user=second&password=x", 1), ("user=first&password=new", 0)):
        project.env["LOGIN"] = login
        assert ((await project.run()).outcome, len(await leftovers(project))) == ("pass", listed)


async def test_a_rate_limit_on_the_folder_is_no_sign_that_the_target_works(project, cms):
    from_the_delete_on(cms, NOT_FOUND)
    outage = cms.twist
    cms.twist = lambda seen, answer: (
        Answer(429) if (seen.method, seen.path) == ("GET", "/things") else outage(seen, answer)
    )
    await project.run(readme(without=["find"]), targets=cms.targets)
    assert [debt.settled for debt in await sweep(project)] == [False]


async def test_an_object_whose_fields_look_alike_is_swept(project, cms):
    fields = {"guid": {"rendered": "a link"}, "title": {"rendered": "canary {{ marker }}"}}
    await leave_one(project, cms, readme({"create": {"json": fields}}, without=["find"]))
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


async def test_a_search_that_says_404_for_no_match_leaves_no_debt(project, cms):
    cms.twist = lambda seen, answer: Answer(404) if "find" in seen.query else answer()
    run = await project.run(readme(), targets=cms.targets)
    assert (run.summary, await leftovers(project)) == ("all 3 reads were fresh", [])


@pytest.mark.parametrize("without", [[], ["find"]], ids=["find", "the folder"])
async def test_a_listing_without_the_markers_field_does_not_hold_up_a_retry(project, cms, without):
    def twist(seen, answer):
        if (seen.method, seen.path) == ("GET", "/things"):
            return Answer(200, [{"id": 3, "status": "draft"} if without else {"id": 3}])
        return Answer(500) if count(cms, "DELETE") == 1 and seen.method == "DELETE" else answer()

    cms.twist = twist
    await project.run(readme(without=without), targets=cms.targets)
    await sweep(project)
    assert cms.things == THEIRS
