"""Taking one value from a reply, and only from the watcher's own object when it must be."""

import json

import pytest

from watcher.checks.captures import capture
from watcher.model.evidence import Exchange, Reply, Request, Visit
from watcher.model.reasons import Reached
from watcher.transports.settings import Step

OURS = "watcher123"


def captured(source, body="", owner=None, **headers):
    text = body if isinstance(body, str) else json.dumps(body)
    reply = Reply(200, tuple(headers.items()), text.encode())
    exchange = Exchange(Request("POST", "http://127.0.0.1/a/"), 0, 1, Reached.ANSWERED, reply)
    step = Step.model_validate({"url": "/", "capture": {"id": source}})
    return capture(step.capture, Visit("", 0, (exchange,)), owner=owner)


@pytest.mark.parametrize(
    ("source", "body", "headers", "value"),
    [
        ("$.id", {"id": 7}, {}, 7),
        ({"regex": r"id=(\d+)"}, "id=7 id=8", {}, "7"),
        ({"regex": r"\d+"}, "id=7", {}, "7"),
        ({"regex": r"a=(\d)|b=(\d)"}, "b=7", {}, "7"),
        ({"header": "ETag", "regex": '"(.*)"'}, "", {"etag": 'W/"7"'}, "7"),
        ({"header": "Location"}, "", {"location": "7"}, "http://127.0.0.1/a/7"),
        ({"header": "Location"}, "", {"location": "http://["}, "http://["),
    ],
)
def test_a_source_gives_its_value(source, body, headers, value):
    assert captured(source, body, **headers).values == {"id": value}


@pytest.mark.parametrize(
    ("link", "url"),
    [
        ('</1>; rel="prev", </3>; rel="next"', "/3"),
        ('</3>; rel="next last"', "/3"),
        ("</3>; crossorigin; REL=Next", "/3"),
        ("</a;v=3,4>; rel=next", "/a;v=3,4"),
        ('</3>; title="a=b<c"; rel=next', "/3"),
        ('</1>; title="; rel=next "; rel=prev', None),
        ("</1>; rel=next-archive", None),
    ],
)
def test_link_gives_the_next_page(link, url):
    assert captured({"header": "Link"}, "", link=link).values.get("id") == url


@pytest.mark.parametrize(
    ("source", "body"),
    [
        ("$.id", {}),
        ("$.id", "<p>"),
        ("$[*]", [1, 2]),
        ({"header": "a"}, ""),
        ({"regex": "(a)?"}, ""),
    ],
)
def test_none_or_several_is_a_failure(source, body):
    result = captured(source, body)
    assert result.values == {}
    assert [each.fault.reason for each in result.findings] == ["expectation_failed"]


def test_a_failed_secret_capture_does_not_quote_the_reply():
    [finding] = captured({"json": "$.token", "secret": True}, {"jwt": "hunter22"}).findings
    assert "hunter22" not in finding.fault.message


@pytest.mark.parametrize(
    ("source", "body", "value"),
    [
        ("$[*].id", [{"id": 1, "title": "theirs"}, {"id": 2, "title": {"raw": OURS}}], 2),
        ("$[*].sys.id", [{"sys": {"id": 2}, "title": [{"value": OURS}]}], 2),
        ("$.data.id", {"data": {"id": 2, "tags": [OURS]}}, 2),
        ("$.items[0].id", {"query": OURS, "items": [{"id": 1}]}, None),
        ("$.best.id", {"query": OURS, "best": {"id": 1, "title": "theirs"}}, None),
        ("$.id", {"id": 1, "items": [{"title": OURS}]}, None),
        ("$[*].id", [{"id": 1, "children": [{"id": 2, "title": OURS}]}], None),
        ("$[*].id", [{"id": 1, "latest": {"id": 2, "title": OURS}}], None),
        ({"regex": r"id=(\d)"}, f"results for {OURS}: id=1", None),
        ({"regex": r"id=(\d) watcher\w+"}, f"id=1 theirs, id=2 {OURS}", "2"),
    ],
)
def test_with_an_owner_an_id_counts_only_from_an_object_that_holds_it(source, body, value):
    assert captured(source, body, owner=OURS).values.get("id") == value
