"""Unclassified failures: their groups, and rules that work when they are pasted."""

import json
import time

import pytest

from tests.support import history as h
from tests.support.servers import Answer
from watcher.checks import expect
from watcher.model.run import Trigger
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
async def test_a_pasted_rule_renames_its_group_and_no_other(project, server, first, alike, other):
    bodies = {"first": first, "alike": alike or first, "other": other}
    answers = {name: Answer(409, body) for name, body in bodies.items()}
    serve(project, server, answers | {"gone": Answer(410, first)})
    groups = await groups_of(project)
    assert [sorted(each["probes"]) for each in groups] == [["alike", "first"], ["other"], ["gone"]]
    assert groups[0]["rule_checked"]
    assert await renamed_by(project, groups[0]["rule"]) == {"first", "alike"}


@pytest.mark.parametrize("evidence", [True, False])
async def test_pasted_rules_add_up_and_their_groups_show_as_named(project, server, evidence):
    serve(project, server, {"a": Answer(409, "index is locked"), "b": Answer(410, "no such shop")})
    first, second = await groups_of(project, evidence=evidence)
    period = Period(time.time() - 3600, time.time())

    def undecided():
        found = h.figures(project, period)["decisions"]
        return [each["seen"] for each in found if each["kind"] == "unclassified"]

    assert await renamed_by(project, first["rule"]) == {"a"}
    waiting, named = h.figures(project, period)["unclassified"]
    assert (waiting["named"], waiting["rule"]) == (None, second["rule"])
    assert (named["probes"], named["rule"]) == (["a"], None)
    assert f"reason: {named['named']}\n" in first["rule"]
    assert undecided() == ["No rule says where to look for some failures: b (1 failure)."]
    assert await renamed_by(project, second["rule"]) == {"a", "b"}
    assert undecided() == []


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


async def test_without_evidence_a_rule_names_a_status_that_no_other_group_has(project, server):
    answers = {"a": Answer(410, "gone"), "b": Answer(409, "locked"), "c": Answer(409, "moving")}
    serve(project, server, answers)
    alone, *sharing = await groups_of(project, evidence=False)
    assert [each["rule"] for each in sharing] == [None, None]
    assert not alone["rule_checked"]
    assert await renamed_by(project, alone["rule"]) == {"a"}


async def test_the_failure_of_a_removed_probe_is_still_listed(project, server):
    serve(project, server, {"a": Answer(409, "the index is locked")})
    await groups_of(project)
    serve(project, server, {"b": Answer(200, "")})
    [group] = h.figures(project, Period(time.time() - 3600, time.time()))["unclassified"]
    assert (group["probes"], group["rule_checked"]) == (["a"], False)


async def test_a_step_fails_like_a_lone_request_and_its_rule_is_of_its_own_reply(project, server):
    url = server(lambda seen: Answer(409, f"the {seen.path[1:]} is locked")).url
    steps = {
        "one": {"url": f"{url}/door", "expect": {"status": 409}},
        "two": {"url": f"{url}/index"},
    }
    probes = [
        {"name": "lone", "kind": "http", "url": f"{url}/index"},
        {"name": "steps", "kind": "flow", "steps": steps},
    ]
    [group] = await groups_of(project.write({"probes": probes}))
    assert "the index is locked" in group["rule"]
    assert await renamed_by(project, group["rule"]) == {"lone", "steps"}


async def test_statuses_that_no_check_records_are_told_apart(project, server):
    url = server(lambda seen: Answer(int(seen.path[1:4]), "")).url
    usual = {
        "kind": "generation",
        "api": "gemini",
        "model": "m",
        "prompt": "Hi",
        "api_key": "a-key",
    }
    probes = [usual | {"name": f"p{n}", "base_url": f"{url}/{n}"} for n in (405, 406)]
    groups = await groups_of(project.write({"probes": probes}))
    assert await renamed_by(project, groups[0]["rule"]) == {"p405"}


async def test_groups_and_rules_do_not_depend_on_how_we_word_a_status(project, server, monkeypatch):
    monkeypatch.setattr(expect, "describe_status", lambda reply: f"«{reply.text}» came back")
    serve(project, server, {"a": Answer(409, "the index is locked"), "b": Answer(409, "no room")})
    assert await renamed_by(project, (await groups_of(project))[0]["rule"]) == {"a"}
