"""Redirects keep credentials at home and never repeat a write."""

import pytest

from tests.support.servers import Answer

CREDENTIALS = {"authorization", "x-of-target", "x-of-step", "cookie"}


def moving(status, to="/new"):
    headers = {"location": to, "set-cookie": "sid=1"}
    return lambda seen: Answer(status, "", headers) if seen.path == "/" else Answer()


@pytest.mark.parametrize("same_origin", [True, False])
async def test_credentials_follow_to_the_same_origin_only(ask, server, same_origin):
    other = server(Answer())
    own = server(moving(302, "/new" if same_origin else other.url))
    target = {"auth": {"bearer": "abcdef"}, "headers": {"x-of-target": "1"}}
    assert (await ask(own.url, target, headers={"x-of-step": "1"})).outcome == "pass"
    last = (own if same_origin else other).requests[-1]
    assert CREDENTIALS & last.headers.keys() == (CREDENTIALS if same_origin else set())


async def test_a_step_at_another_origin_gets_no_credentials(ask, server):
    own, other = server(Answer()), server(Answer())
    steps = {"a": {"url": "/"}, "b": {"url": other.url}}
    await ask(own.url, {"auth": {"bearer": "abcdef"}}, steps=steps)
    assert ["authorization" in s.requests[0].headers for s in (own, other)] == [True, False]


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
async def test_a_write_is_never_sent_again(ask, server, method, status):
    site = server(moving(status))
    run = await ask(site.url, method=method, json={"a": 1})
    if status == 303 or (status, method) == (302, "POST"):
        assert (run.reason, site.lines) == (None, [f"{method} /", "GET /new"])
        assert site.requests[1].body == b""
    else:
        assert (run.reason, site.lines) == ("unexpected_status", [f"{method} /"])
        assert "/new" in run.summary


async def test_a_redirect_that_is_expected_or_switched_off_is_not_followed(ask, server):
    site = server(moving(301))
    assert (await ask(site.url, expect={"status": 301})).outcome == "pass"
    assert (await ask(site.url, {"follow_redirects": False})).reason == "unexpected_status"
    assert site.lines == ["GET /"] * 2


async def test_a_loop_ends(ask, server):
    site = server(moving(302, "/"))
    assert ((await ask(site.url)).reason, len(site.requests)) == ("unexpected_status", 11)
