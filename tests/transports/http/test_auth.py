"""Credentials are sent, shared, and renewed once."""

import asyncio
import base64
from dataclasses import replace

import pytest

from tests.support.servers import Answer
from watcher.config.problems import ConfigError
from watcher.model.run import Trigger
from watcher.transports.http.auth.fixed import BearerScheme
from watcher.transports.http.auth.scheme import Credentials


class Issuer:
    """It gives tokens at /token, and elsewhere takes only the latest, if it is not `revoked`."""

    def __init__(self, server, revoked=(), **fields):
        self.issued, self.revoked, self.fields = 0, revoked, fields
        self.then = lambda _: Answer()
        self.site = server(self)
        client = {"token_url": f"{self.site.url}/token", "client_id": "me", "client_secret": "s3cr"}
        self.target = {"base_url": self.site.url, "auth": {"oauth2": client}}

    def __call__(self, seen):
        if seen.path == "/token":
            self.issued += 1
            return Answer(200, {"access_token": f"issued-{self.issued}"} | self.fields)
        known = seen.headers.get("authorization") == f"Bearer issued-{self.issued}"
        return self.then(seen) if known and self.issued not in self.revoked else Answer(401)

    async def ask(self, ask, **probe):
        return await ask(self.site.url, self.target, **probe)


@pytest.mark.parametrize(
    ("auth", "header"),
    [
        ({"bearer": "abcdef\n"}, "Bearer abcdef"),
        (
            {"basic": {"username": "zoé", "password": "pa$:word"}},
            "Basic " + base64.b64encode("zoé:pa$:word".encode()).decode(),
        ),
    ],
)
async def test_fixed_credentials_are_sent_once(ask, server, auth, header):
    site = server(Answer(401))
    assert (await ask(site.url, {"auth": auth})).reason == "auth_rejected"
    assert [seen.headers["authorization"] for seen in site.requests] == [header]


@pytest.mark.parametrize(("lifetime", "issued"), [(3600, 1), ("soon", 1), (0, 3)])
async def test_runs_share_a_token_while_it_lasts(project, server, lifetime, issued):
    issuer = Issuer(server, expires_in=lifetime)
    probe = {"name": "p", "kind": "http", "target": "t", "url": "/"}
    config = project.write({"targets": {"t": issuer.target}, "probes": [probe]}).load()
    async with project.runner() as runner:
        for _ in range(3):
            finished = await runner.run(config, config.probes["p"], Trigger.MANUAL)
            assert finished.run.outcome == "pass"
            assert b"issued-" not in finished.evidence()
    assert issuer.issued == issued
    assert issuer.site.requests[0].body == b"grant_type=client_credentials"


async def test_a_token_is_asked_for_each_resource(project, server):
    issuer = Issuer(server)
    issuer.target["auth"]["oauth2"]["resource"] = ["https://a.test/mcp", "urn:b"]
    run = await project.run(
        {"target": "t", "url": "/", "kind": "http"}, targets={"t": issuer.target}
    )
    assert (run.outcome, issuer.site.requests[0].body.partition(b"&")[2]) == (
        "pass",
        b"resource=https%3A%2F%2Fa.test%2Fmcp&resource=urn%3Ab",
    )


async def test_runs_that_start_together_ask_for_one_token(project, server, monkeypatch):
    monkeypatch.setattr("watcher.transports.http.auth.oauth2._WAIT_FOR_SHARED_TOKEN", 60)
    issuer = Issuer(server)
    probe = {"name": "p", "kind": "http", "target": "t", "url": "/"}
    config = project.write({"targets": {"t": issuer.target}, "probes": [probe]}).load()
    async with project.runner() as runner:
        runs = [runner.run(config, config.probes["p"], Trigger.MANUAL) for _ in range(5)]
        assert {each.run.outcome for each in await asyncio.gather(*runs)} == {"pass"}
    assert issuer.issued == 1


@pytest.mark.parametrize(("revoked", "reason"), [([1], None), ([1, 2], "auth_rejected")])
async def test_a_refused_token_is_renewed_once(ask, server, revoked, reason):
    issuer = Issuer(server, revoked)
    assert (await issuer.ask(ask, method="PUT")).reason == reason
    assert issuer.site.lines == ["POST /token", "PUT /"] * 2


async def test_a_renewal_that_did_not_help_is_repeated_for_a_write_only(ask, server):
    issuer = Issuer(server, range(99))
    write = {"url": "/", "method": "DELETE", "always": True}
    steps = {name: {"url": "/"} for name in "abc"} | {"d": write}
    assert (await issuer.ask(ask, steps=steps)).reason == "auth_rejected"
    methods = " ".join(seen.method for seen in issuer.site.requests)
    assert methods == "POST GET POST GET GET GET DELETE POST DELETE"


@pytest.mark.parametrize("step", [{"expect": {"status": 401}}, {"headers": {"Authorization": "x"}}])
async def test_a_401_that_the_step_asked_for_renews_nothing(ask, server, step):
    issuer = Issuer(server, [1])
    await issuer.ask(ask, method="POST", **step)
    assert issuer.site.lines == ["POST /token", "POST /"]


async def test_a_401_after_a_write_was_carried_out_does_not_repeat_it(ask, server):
    issuer = Issuer(server)
    issuer.then = lambda seen: Answer(303 if seen.path == "/" else 401, "", {"location": "/made"})
    assert (await issuer.ask(ask, method="POST")).reason == "auth_rejected"
    assert issuer.site.lines == ["POST /token", "POST /", "GET /made"]


async def test_a_401_from_another_origin_renews_nothing(ask, server):
    issuer, other = Issuer(server), server(Answer(401))
    issuer.then = lambda _: Answer(302, "", {"location": other.url})
    assert ((await issuer.ask(ask)).reason, issuer.issued) == ("auth_rejected", 1)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (Answer(400, {"error": "invalid_client"}), "auth_rejected"),
        (Answer(200, "<html>"), "auth_rejected"),
        (Answer(200, {"access_token": "a\nb"}), "auth_rejected"),
        (Answer(503), "server_error"),
    ],
)
async def test_without_a_token_nothing_is_sent(ask, server, answer, reason):
    issuer = Issuer(server)
    issuer.site.script = lambda _: answer
    run = await issuer.ask(ask)
    assert (run.reason, run.reached, issuer.site.lines) == (reason, "not_sent", ["POST /token"])


LOGIN = {
    "auth": {"login": {"method": "POST", "url": "/login", "capture": {"csrf": "$.csrf"}}},
    "headers": {"x-csrf": "{{ csrf }}", "x-tenant": "blue"},
}


async def test_a_login_gives_captures_and_cookies_and_is_renewed(ask, server):
    def script(seen):
        logins = site.lines.count("POST /login")
        if seen.path == "/login":
            return Answer(200, {"csrf": f"c{logins}"}, {"set-cookie": f"sid=s{logins}; Path=/"})
        return Answer(401 if (seen.path, logins) == ("/b", 1) else 200)

    site = server(script)
    run = await ask(site.url, LOGIN, steps={"a": {"url": "/a"}, "b": {"url": "/b"}})
    assert run.outcome == "pass"
    sent = [(s.path, s.headers.get("x-csrf"), s.headers.get("cookie")) for s in site.requests]
    assert sent == [
        ("/login", None, None),
        ("/a", "c1", "sid=s1"),
        ("/b", "c1", "sid=s1"),
        ("/login", None, "sid=s1"),
        ("/b", "c2", "sid=s2"),
    ]
    assert {seen.headers["x-tenant"] for seen in site.requests} == {"blue"}


@pytest.mark.parametrize("answer", [Answer(403), Answer(200, {"other": "unlisted"})])
async def test_a_failed_login_stops_the_step(ask, server, answer):
    site = server(answer)
    run = await ask(site.url, LOGIN)
    assert (run.reason, run.reached, site.lines) == ("auth_rejected", "not_sent", ["POST /login"])
    assert "unlisted" not in run.summary


async def test_a_scheme_can_sign_each_request_to_its_own_origin(ask, server, monkeypatch):
    class Signature(Credentials):
        def sign(self, request):
            return replace(request, headers=(*request.headers, ("x-signed", request.url)))

    async def obtain(*_):
        return Signature({"x-ticket": "a-live-ticket"})

    monkeypatch.setattr(BearerScheme, "obtain", obtain)
    other = server(Answer(500, "a-live-ticket"))
    site = server(lambda s: Answer(302, headers={"location": "/b" if s.path == "/" else other.url}))
    run = await ask(site.url, {"auth": {"bearer": "unused"}, "headers": {"X-Tenant": "t"}})
    assert 'status 500 with "[removed]"' in run.summary
    assert {(s.headers["x-ticket"], s.headers["x-tenant"]) for s in site.requests} == {
        ("a-live-ticket", "t")
    }
    signed = [seen.headers.get("x-signed") for seen in (*site.requests, *other.requests)]
    assert signed == [f"{site.url}/", f"{site.url}/b", None]


FORM = '<form><input name="csrf" value="abc123token"><input type="password"></form>'
TWO_STEPS = {
    "form": {"url": "/login", "capture": {"csrf": {"regex": 'value="(\\w+)"'}}},
    "post": {"method": "POST", "url": "/login", "form": {"csrf": "{{ csrf }}", "password": "pw-1"}},
}


@pytest.mark.parametrize("login", [TWO_STEPS, list(TWO_STEPS.values())], ids=["named", "list"])
@pytest.mark.parametrize(("password", "reason"), [(b"pw-1", None), (b"other", "auth_rejected")])
async def test_a_login_of_several_steps(ask, server, login, password, reason):
    def script(seen):
        if seen.path != "/login":
            return Answer(200 if "session=in" in seen.headers["cookie"] else 500)
        sent = seen.headers.get("cookie"), seen.headers.get("x-csrf"), seen.body
        if sent == ("visit=1", "abc123token", b"csrf=abc123token&password=" + password):
            return Answer(200, "welcome", {"set-cookie": "session=in"})
        return Answer(200, FORM, {"set-cookie": "visit=1", "content-type": "text/html"})

    site = server(script)
    run = await ask(site.url, {"auth": {"login": login}, "headers": {"X-CSRF": "{{ csrf }}"}})
    assert (run.reason, site.lines[:2]) == (reason, ["GET /login", "POST /login"])


@pytest.mark.parametrize(
    ("login", "said"),
    [
        ([], "lists no step"),
        (list(TWO_STEPS.values())[::-1], "csrf }} has no value yet"),
        ([{"url": "/", "metod": "POST"}], r"auth.login\[0\].metod: unknown key"),
        ({"url": "/", "metod": "POST"}, "auth.login.metod: unknown key"),
        ({"form": {"url": "/", "metod": "POST"}}, "auth.login.form.metod: unknown key"),
    ],
)
async def test_a_mistake_in_a_login_is_told_at_its_place(ask, login, said):
    with pytest.raises(ConfigError, match=said):
        await ask("http://a.test", {"auth": {"login": login}})
