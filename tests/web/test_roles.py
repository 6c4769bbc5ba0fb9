"""With an `access` block: every route with every role, forged headers, and operators' limits."""

import base64
import re

import httpx
import pytest

from tests.support.programs import eventually
from tests.support.project import Project
from tests.support.servers import Answer, serving
from watcher.cli.demo.switchboard import Switchboard
from watcher.config.problems import ConfigError
from watcher.web.access import Access
from watcher.web.app import application
from watcher.web.routes import Open, RoleRoute

pytestmark = pytest.mark.xdist_group("roles")

SECRET, ADMIN_TOKEN = "proxy-secret-value", "admin-token-value"
ROLES = ("metrics", "ping", "viewer", "operator", "admin")
READERS, OPERATORS, ADMINS = {"viewer", "operator", "admin"}, {"operator", "admin"}, {"admin"}
WHO_MAY = {
    "GET /metrics": {"metrics", *READERS},
    "POST /api/v1/alertmanager": {"metrics", "admin"},
    "POST /-/reload": ADMINS,
    "PUT /-/reload": ADMINS,
    "POST /coverage/test-alert": ADMINS,
}
"""Any other route is read by READERS, and written to by OPERATORS."""
ACCESS = {
    "proxy": {"secret": SECRET},
    "groups": {
        **{f"{role}s": role for role in ROLES},
        "payments": {"role": "operator", "labels": {"team": "pay"}},
        "website": {"role": "operator", "labels": {"team": "web"}},
    },
    "tokens": [
        {"name": f"{role}-bot", "token": f"{role}-bot-value", "role": role} for role in ROLES
    ],
}


def token(value):
    return {"authorization": f"Bearer {value}"}


def user(groups, name="someone@example.com", secret=SECRET):
    password = base64.b64encode(f"{name}:{secret}".encode()).decode()
    own = {"x-forwarded-email": name, "x-forwarded-groups": groups}
    return own | {"authorization": f"Basic {password}"}


PAY = user("payments", "pay@example.com")


def config(url, *more_probes):
    probes = [
        {"name": name, "kind": "http", "url": url, "labels": {"team": name.partition("-")[0]}}
        for name in ("pay-api", "web-home", "ops-db", *more_probes)
    ]
    probes += [{"name": "job", "kind": "heartbeat"}]
    probes += [{"name": "secret-job", "kind": "heartbeat", "token": "own-ping-token"}]
    promises = [{"name": "paid", "probes": "pay-*"}, {"name": "all", "probes": "*"}]
    return {"probes": probes, "promises": promises, "access": ACCESS}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    """A daemon on loopback whose three HTTP probes each have an open incident."""
    with serving(Answer(500)) as site:
        project = Project(tmp_path_factory.mktemp("roles")).write(config(site.url))
        project.env["WATCHER_TOKEN"] = ADMIN_TOKEN
        with project.serve() as served, httpx.Client(base_url=served.url, trust_env=False) as http:
            eventually(lambda: len(served.http.get("/api/v1/incidents").json()) == 3)
            listed = served.http.get("/api/v1/incidents").json()
            served.incident_of = {incident["probe"]: incident["id"] for incident in listed}
            served.stranger, served.project, served.site = http, project, site
            yield served


def every_request():
    """Each method of each route that needs a role, on things that do not exist."""
    for route in application(None, Access()).routes:
        if isinstance(route.roles[0], Open) or route.path == "/{path:path}":
            continue
        path = re.sub(r"\{\w+\}", "999", route.path)
        for method in sorted(route.methods - {"HEAD"}):
            usual = READERS if method == "GET" else OPERATORS
            yield method, path, WHO_MAY.get(f"{method} {route.path}", usual)
    yield "POST", "/ping/job", {"ping", "admin"}
    yield "GET", "/ping/job/start", {"ping", "admin"}


def test_every_route_states_its_role_and_only_four_need_none():
    routes = application(None, Access(), Switchboard(None, {}).routes()).routes

    assert all(isinstance(route, RoleRoute) for route in routes)
    assert {route.path: route.roles for route in routes if isinstance(route.roles[0], Open)} == {
        "/healthz": (Open.HEALTH_CHECK,),
        "/readyz": (Open.HEALTH_CHECK,),
        "/inbox/{token:path}": (Open.OWN_TOKEN,),
        "/{path:path}": (Open.OWN_TOKEN,),
    }


@pytest.mark.parametrize("role", ROLES)
def test_every_route_admits_just_its_roles_by_token_and_by_login(stage, role):
    for method, path, allowed in every_request():
        for headers in (token(f"{role}-bot-value"), user(f"other, {role}s")):
            status = stage.stranger.request(method, path, headers=headers).status_code
            assert status < 500, (method, path)
            assert (status not in (401, 403)) == (role in allowed), (method, path, status)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        (token("wrong"), 401),
        ({"x-forwarded-email": "a@example.com", "x-forwarded-groups": "admins"}, 401),
        (user("admins", secret="guessed"), 401),
        (user("admins", secret="") | {"x-watcher-proxy-secret": "guessed"}, 401),
        (user("admins") | token(SECRET), 401),
        (token(SECRET), 401),
        ({"x-watcher-proxy-secret": SECRET}, 401),
        ({"x-watcher-proxy-secret": SECRET, "x-forwarded-groups": "admins"}, 401),
        (user("admins", name=""), 401),
        ([*user("admins").items(), ("x-forwarded-email", "second@example.com")], 401),
        (user("strangers"), 403),
        (user("ADMINS,not-admins,other|admins"), 403),
        (user(""), 403),
    ],
)
def test_forged_or_missing_credentials_open_no_route(stage, headers, status):
    for method, path, _ in [*every_request(), ("GET", "/no/such/page", ())]:
        assert stage.stranger.request(method, path, headers=headers).status_code == status, path


def test_a_token_gains_nothing_from_the_proxys_headers(stage):
    headers = user("admins") | token("metrics-bot-value")
    nine_years = {"probe": "*", "for": "3285d", "reason": "quiet"}

    reply = stage.stranger.post("/api/v1/silences", json=nine_years, headers=headers)

    assert reply.status_code == 403
    assert reply.json() == {"error": "this needs the role operator, and your role is metrics"}


def test_health_checks_and_pings_with_their_own_token_stay_open(stage):
    for path in ("/healthz", "/readyz", "/ping/own-ping-token", "/own-ping-token/start"):
        assert stage.stranger.get(path).status_code == 200


def test_a_refused_browser_gets_a_page_in_which_its_name_stays_text(stage):
    headers = user("strangers", "<b>@example.com") | {"accept": "text/html"}
    assert "&lt;b&gt;@example.com" in stage.stranger.get("/", headers=headers).text


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        (user("admins", "a@example.com") | {"x-watcher-name": "b"}, ("a@example.com", True, None)),
        (
            {"x-watcher-proxy-secret": SECRET, "x-forwarded-groups": "admins"}
            | {"x-forwarded-email": "zoë@example.com".encode()},
            ("zoë@example.com", True, None),
        ),
        (user("admins", "urn:people:7"), ("urn:people:7", True, None)),
        (token("operator-bot-value"), ("operator-bot", True, "operator-bot")),
        (token(ADMIN_TOKEN), ("WATCHER_TOKEN", True, "WATCHER_TOKEN")),
        (token(ADMIN_TOKEN) | {"x-watcher-name": "night"}, ("night", False, "WATCHER_TOKEN")),
    ],
)
def test_an_action_records_who_did_it_and_how_that_is_known(stage, headers, expected):
    path = f"/api/v1/incidents/{stage.incident_of['ops-db']}/note"
    incident = stage.stranger.post(path, json={"text": "looking"}, headers=headers).json()

    audited = stage.http.get("/api/v1/audit").json()[0]
    for record in (incident["notes"][-1], incident["events"][-1], audited):
        assert (record["by"], record["verified"], record["token"]) == expected


def test_an_operator_with_labels_acts_only_on_those_probes(stage):
    def statuses(probe, headers):
        number, fault = (
            stage.incident_of[probe],
            {"summary": "s", "began": "now", "detected": "now"},
        )
        posts = [
            (f"incidents/{number}/ack", {}),
            (f"incidents/{number}/note", {"ticket": "T-1"}),
            (f"incidents/{number}/correct", {"remove_ticket": "T-1"}),
            (f"probes/{probe}/trigger", {}),
            (f"probes/{probe}/accept", {}),
            ("incidents", fault | {"probe": probe}),
            ("silences", {"probe": probe, "for": 0.001, "reason": "r"}),
            ("marks", {"probe": probe, "text": "t"}),
        ]
        post = stage.stranger.post
        return {
            post(f"/api/v1/{path}", json=body, headers=headers).status_code for path, body in posts
        }

    assert statuses("pay-api", PAY) == {200, 201, 202}
    assert statuses("web-home", PAY) == {403}
    assert statuses("web-home", user("payments,viewers")) == {403}
    assert statuses("web-home", user("payments,website")) == {200, 201, 202}
    assert statuses("ops-db", user("payments,website")) == {403}
    number = stage.incident_of["web-home"]
    for action in ("ack", "resolve", "note", "silence"):
        assert stage.stranger.post(f"/incidents/{number}/{action}", headers=PAY).status_code == 403
    for action in ("run", "accept", "accept_loss", "silence"):
        assert stage.stranger.post(f"/probes/web-home/{action}", headers=PAY).status_code == 403


@pytest.mark.parametrize(
    ("about", "status"),
    [({}, 403), ({"promise": "paid"}, 201), ({"promise": "all"}, 403), ({"promise": "none"}, 403)],
)
def test_such_an_operator_records_faults_only_against_their_own_promises(stage, about, status):
    fault = {"summary": "s", "began": "now", "detected": "now"} | about
    reply = stage.stranger.post("/api/v1/incidents", json=fault, headers=PAY)
    assert reply.status_code == status
    if status == 201:
        path = f"/api/v1/incidents/{reply.json()['id']}/correct"
        assert stage.stranger.post(path, json={"promise": "all"}, headers=PAY).status_code == 403


def test_their_silences_and_marks_keep_the_limit_for_probes_that_are_added_later(stage):
    def muted():
        return {p["name"] for p in stage.http.get("/api/v1/probes").json() if p["muted"]}

    def marks_of(probe):
        [incident] = stage.awaited(f"/api/v1/incidents?probe={probe}")
        return [change["to"] for change in incident["changes"] if change["what"] == "mark"]

    everything = {"probe": "*", "for": "1h", "reason": "deploy"}
    silence = stage.stranger.post("/api/v1/silences", json=everything, headers=PAY).json()
    stage.stranger.post("/api/v1/marks", json={"text": "pay v2"}, headers=PAY).raise_for_status()
    assert (silence["limited_to"], silence["by"]) == ([{"team": "pay"}], "pay@example.com")

    stage.project.write(config(stage.site.url, "pay-new", "web-new"))
    stage.http.post("/-/reload").raise_for_status()

    assert eventually(muted) == {"pay-api", "pay-new"}
    assert (marks_of("pay-new"), marks_of("web-new")) == (["pay v2"], [])
    path = f"/api/v1/silences/{silence['id']}"
    assert stage.stranger.delete(path, headers=user("website")).status_code == 403
    assert stage.stranger.delete(path, headers=PAY).status_code == 200


@pytest.mark.parametrize(("probe", "status"), [("*", 403), ("pay-*", 403), ("pay-api", 200)])
def test_they_change_an_admins_silence_only_if_it_cannot_cover_other_probes(stage, probe, status):
    entry = {"probe": probe, "for": "1h", "reason": "r"}
    path = f"/api/v1/silences/{stage.http.post('/api/v1/silences', json=entry).json()['id']}"

    extended = stage.stranger.post(f"{path}/extend", json={"for": "2h"}, headers=PAY)
    ended = stage.stranger.delete(path, headers=PAY)

    stage.http.delete(path)
    assert (extended.status_code, ended.status_code) == (status, status)


def test_one_label_filter_applies_to_every_list_of_the_api(stage):
    def listed(path, field):
        return {each[field] for each in stage.http.get(f"/api/v1/{path}?label=team=ops").json()}

    assert listed("probes", "name") == listed("runs", "probe") == {"ops-db"}
    assert listed("incidents", "probe") == {"ops-db"}
    assert listed("coverage", "promise") == {"all"}
    silence = {"probe": "*", "for": "1h", "reason": "r"}
    assert stage.http.post("/api/v1/silences?labels=team=ops", json=silence).status_code == 400
    mistyped = stage.http.get("/api/v1/incidents?label=team=opps")
    assert mistyped.status_code == 400
    assert "did you mean 'team=ops'" in mistyped.json()["error"]


def test_a_reload_changes_who_may_ask_but_never_opens_the_watcher_to_everyone(project):
    job = {"probes": [{"name": "job", "kind": "heartbeat"}]}

    def with_token(value):
        return job | {"access": {"tokens": [{"name": "ci", "token": value, "role": "admin"}]}}

    with project.write(with_token("first-value")).serve() as served:
        project.write(with_token("second-value"))
        served.http.post("/-/reload", headers=token("first-value")).raise_for_status()
        assert served.http.get("/", headers=token("first-value")).status_code == 401
        project.write(job)
        served.http.post("/-/reload", headers=token("second-value")).raise_for_status()
        assert served.http.get("/").status_code == 401


A_TOKEN = {"name": "ci", "token": "token-value", "role": "viewer"}


@pytest.mark.parametrize(
    ("access", "message"),
    [
        (None, "access: is empty"),
        ({"tokens": [A_TOKEN | {"token": "$CI_TOKEN"}]}, "write it with braces"),
        ({"tokens": [A_TOKEN | {"role": "operator", "labels": {}}]}, "add a label"),
        ({"groups": {"sre": "admin"}}, "add `proxy`"),
        ({"proxy": {"secret": SECRET}}, "add `groups"),
        ({"proxy": {"secret": " "}, "groups": {"sre": "admin"}}, "is empty"),
        ({"proxy": {"secret": SECRET}, "groups": {"sre": "admn"}}, "admin"),
        ({"proxy": {"secret": SECRET}, "groups": {"cn=a,dc=b": "admin"}}, "can never match"),
        (ACCESS | {"tokens": [A_TOKEN | {"token": SECRET}]}, "give each its own value"),
        ({"tokens": [A_TOKEN, A_TOKEN | {"name": "other"}]}, "give each its own value"),
        ({"tokens": [A_TOKEN, A_TOKEN | {"token": "second-value"}]}, "another token has this name"),
        ({"tokens": [A_TOKEN | {"labels": {"team": "pay"}}]}, "labels limit only an operator"),
    ],
)
def test_an_access_block_that_would_not_do_what_it_says_is_refused(project, access, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        project.write({"probes": [{"name": "j", "kind": "heartbeat"}], "access": access}).load()


def test_its_tokens_and_secret_are_hidden_like_any_other_secret(project):
    loaded = project.write(config("http://127.0.0.1:1/")).load()
    assert "-value" not in loaded.redactor.text(f"{SECRET} viewer-bot-value")
