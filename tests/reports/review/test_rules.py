"""Unclassified failures: their groups, and rules that work when they are pasted."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import history as h
from tests.support.servers import Answer
from watcher.checks.expect import describe_status
from watcher.model.evidence import Reply
from watcher.model.run import Trigger
from watcher.reports.review.failure_groups import likeness_of
from watcher.reports.review.period import Period
from watcher.store import runs

PAGE = "<html><title>Busy</title><p>Request {} is queued. " + "Please wait. " * 40


async def groups_of(project, *, evidence=True):
    """Runs every probe, and reviews that."""
    config = project.load()
    async with project.runner() as runner:
        done = [await runner.run(config, p, Trigger.SCHEDULE) for p in config.probes.values()]
    assert {each.run.layer for each in done} == {"unknown"}
    with h.writing(project) as connection:
        for each in done:
            if evidence:
                runs.add_uncounted(connection, each)
            else:
                runs.add(connection, each.run)
    return h.figures(project, Period(time.time() - 3600, time.time()))["unclassified"]


async def renamed_by(project, rule):
    with project.config_path.open("a") as config:
        config.write(rule)
    config = project.load()
    async with project.runner() as runner:
        done = [await runner.run(config, p, Trigger.MANUAL) for p in config.probes.values()]
    assert {each.run.outcome for each in done} == {"fail"}
    return {each.run.probe for each in done if each.run.layer != "unknown"}


def serve(project, server, answers):
    url = server(lambda seen: answers[seen.path[1:]]).url
    target = {"base_url": url, "follow_redirects": False}
    probes = [{"name": name, "kind": "http", "target": "t", "url": f"/{name}"} for name in answers]
    project.write({"targets": {"t": target}, "probes": probes})


@pytest.mark.parametrize("evidence", [True, False])
@pytest.mark.parametrize(
    ("first", "alike", "other"),
    [
        ("job 17 is locked by a8f3-11", "job 9000 is locked by 77c0-ab", "job 17 is unknown"),
        ('it\'s "quoted" \\ here: #no', None, "it's unquoted here"),
        ("unset ${X} and $${Y} and ${file:nowhere}", None, "unset X and Y"),
        ("left {{ x }} and {{ marker }} and {{ '{{' }}", None, "left x and marker"),
        ("first line\n```\n  - reason: no\r\n\tlast", None, "first line"),
        ("${X}", None, "{{ x }}"),
        ("not found", None, "not found: the index"),
        ("[1] (2) *", "[31] (42) *", "[1] (2) +"),
        ("", None, "something"),
        ("찾을 수 없는 문서입니다 \u2028\x1b[31m\x00 😀", None, "다른 오류"),
        (PAGE.format(1), PAGE.format(123456789), PAGE.replace("queued", "refused")),
    ],
    ids=lambda text: (text or "")[:12].encode("ascii", "replace").decode(),
)
async def test_a_pasted_rule_renames_its_group_and_no_other(
    project, server, first, alike, other, evidence
):
    bodies = {"first": first, "alike": alike or first, "other": other}
    answers = {name: Answer(409, body) for name, body in bodies.items()}
    serve(project, server, answers | {"gone": Answer(410, first)})
    groups = await groups_of(project, evidence=evidence)
    assert [sorted(each["probes"]) for each in groups] == [["alike", "first"], ["other"], ["gone"]]
    assert groups[0]["rule_checked"] is evidence
    assert await renamed_by(project, groups[0]["rule"]) == {"first", "alike"}


async def test_a_redirect_is_told_by_where_it_leads(project, server):
    places = {"a": "/sign-in?next=/a", "b": "/sign-in?next=/b", "c": "/maintenance"}
    serve(project, server, {n: Answer(302, "", {"location": to}) for n, to in places.items()})
    assert await renamed_by(project, (await groups_of(project))[0]["rule"]) == {"a", "b"}


async def test_words_in_place_of_an_image_get_a_rule_that_fits_the_reply_around_them(
    project, server
):
    said = {"a": 'Sorry, "pictures" are resting today\n', "b": "Here is a poem instead"}

    def model(seen):
        parts = [{"text": said[seen.path[1]]}]
        return Answer(200, {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]})

    url = server(model).url
    usual = {"kind": "generation", "api": "gemini", "model": "m", "prompt": "Draw", "want": "image"}
    probes = [usual | {"name": n, "base_url": f"{url}/{n}", "api_key": "some-key"} for n in said]
    groups = await groups_of(project.write({"probes": probes}))
    assert await renamed_by(project, groups[0]["rule"]) == {"a"}


async def test_a_failure_without_a_reply_gets_no_rule(project, server):
    url = server(lambda seen: seen.socket.sendall(b"this is no protocol\r\n\r\n")).url
    [group] = await groups_of(
        project.write({"probes": [{"name": "p", "kind": "http", "url": url}]})
    )
    assert group["rule"] is None


async def test_a_secret_that_was_echoed_is_in_no_rule(project, server):
    project.env["API_TOKEN"] = "very-secret-words"
    url = server(lambda seen: Answer(409, f"the key {seen.headers['x-key']} is already in use")).url
    probe = {"name": "p", "kind": "http", "url": url, "headers": {"x-key": "${API_TOKEN}"}}
    groups = await groups_of(project.write({"probes": [probe]}))
    assert "very-secret" not in json.dumps(groups)
    assert await renamed_by(project, groups[0]["rule"]) == {"p"}


@given(st.text(max_size=30), st.integers(1, 40))
def test_every_piece_of_a_likeness_is_in_the_body(text, times):
    reply = Reply(409, (), (text * times).encode())
    like = likeness_of("unexpected_status", f"read: {describe_status(reply)} (expected 2xx)")
    assert (like.status, like.source) == (409, "body")
    assert all(piece in reply.text for piece in like.pieces)
