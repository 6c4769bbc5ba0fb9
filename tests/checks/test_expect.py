"""Each key of `expect`, against a reply that fits and one that does not."""

from dataclasses import replace

import pytest

from tests.support.servers import Answer
from watcher.checks.expect import Expect, examine
from watcher.model.evidence import Certificate, Exchange, Reply, Request, Visit
from watcher.model.reasons import Reached

EXCHANGE = Exchange(Request("GET", "https://example.com/"), 0, 1, Reached.ANSWERED, Reply(200))


def seen(body=b"", status=200, took=1, days=None, **headers):
    certificate = days and Certificate("example.com", days * 86400, 0)
    reply = Reply(status, tuple(headers.items()), body)
    return replace(EXCHANGE, ended=took, reply=reply, certificate=certificate)


def reasons(expect, *pages, **values):
    findings = examine(Expect.model_validate(expect), Visit("", 0, pages, values=values))
    return [each.fault.reason for each in findings if each.fault]


@pytest.mark.parametrize(
    ("expect", "good", "bad", "reason"),
    [
        ({}, seen(status=204), seen(status=404), "unexpected_status"),
        ({"status": ["3xx", 404]}, seen(status=399), seen(status=500), "server_error"),
        ({"status": {"not_equals": "429"}}, seen(), seen(status=429), "rate_limited"),
        ({"within": "1s"}, seen(), seen(took=1.01), "too_slow"),
        ({"tls_valid_for": "14d"}, seen(days=14), seen(days=13), None),
        ({"tls_valid_for": "14d"}, seen(days=14), seen(), None),
        ({"headers": {"Age": {"max": 60}}}, seen(age="60"), seen(age="old"), None),
        ({"headers": {"Age": 0}}, seen(age="0"), seen(), None),
        ({"headers": {"Age": {"exists": False}}}, seen(), seen(age=""), None),
        ({"text": {"contains": "é"}}, seen("café".encode()), seen(b"\xff"), None),
        ({"json": {"$.health": "ok"}}, seen(b'{"health":"ok"}'), seen(b"null"), None),
        ({"json": {"$[0].id": 1}}, seen(b'[{"id":1}]'), seen(b"{}"), None),
        ({"json": {"$.a[-1]": 1}}, seen(b'{"a":[0,1]}'), seen(b'{"a":[]}'), None),
        ({"json": {"$.error": {"exists": False}}}, seen(b"{}"), seen(b"<html>"), None),
        ({"json": {"$": {"min": 0}}}, seen(b"1"), seen(b"Infinity"), None),
        ({"schema": {"required": ["a"]}}, seen(b'{"a":1}'), seen(b"{}"), None),
        ({"schema": {"pattern": "^a"}}, seen(b'"a"'), seen(b""), None),
    ],
)
def test_a_check_passes_and_can_fail(expect, good, bad, reason):
    assert reasons(expect, good) == []
    assert reasons(expect, bad) == [reason or "expectation_failed"]


def test_an_error_page_is_one_fault_but_a_wrong_success_hides_nothing():
    expect = {"status": 201, "json": {"$.a": 1}}
    assert reasons(expect, seen(status=503)) == ["server_error"]
    assert reasons(expect, seen(b"{}")) == ["unexpected_status", "expectation_failed"]


def test_a_path_selects_from_every_page():
    assert reasons({"json": {"$[*]": {"count": 3}}}, seen(b"[1,2]"), seen(b"[3]")) == []


@pytest.mark.parametrize(
    "expect",
    [
        {"text": {"not_contains": "{{ lost }}"}},
        {"text": {"not_matches": "[{{ n }}-5]"}},
        {"json": {"$[{{ word }}]": {"exists": False}}},
        {"schema": {"required": ["{{ n }}"]}},
    ],
)
def test_a_check_that_cannot_be_evaluated_fails(expect):
    assert reasons(expect, seen(b"{}"), n=9, word="a b") == ["probe_error"]


@pytest.mark.parametrize(("version", "outcome"), [("1.10", "pass"), ("1.1", "fail")])
async def test_a_version_is_compared_with_text_as_it_was_written(project, server, version, outcome):
    url = server(Answer(200, f"v{version}", {"version": version})).url
    project.write(f"""
        probes:
          - {{name: a, kind: http, every: 1m, url: "{url}",
             expect: {{text: {{contains: 1.10}}, headers: {{version: 1.10}}}}}}""")
    run = await project.run()
    assert run.outcome == outcome
    assert [check.ok for check in run.checks[1:]] == [outcome == "pass"] * 2
