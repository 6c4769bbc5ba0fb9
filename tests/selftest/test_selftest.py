"""The self-test of requests and cycles: what it proves, what fails it, and what is only a gap."""

import pytest

from tests.support.agent import CYCLE
from tests.support.cms import cycle
from tests.support.proving import Bench, catchers
from tests.support.servers import Answer

DOCUMENT = {"id": 7, "title": "Hello", "tags": ["a"], "jobs": [{"state": "ok"}], "errors": []}
DOCUMENT |= {"public": True}


@pytest.fixture
def bench(project):
    return Bench(project)


@pytest.fixture
def site(server, bench):
    found = server(lambda _: Answer(200, DOCUMENT, {"x-cache": "HIT", "age": "5"}))
    bench.set(url=found.url)
    return found


async def test_a_plain_status_check_is_proven_with_its_body_as_a_gap(bench, site):
    test = await bench.proven()

    assert catchers(test)["status 500"] == ["status"]
    assert catchers(test)["no reply"] == ["timeout"]
    assert "not caught: an empty body" in test.gaps
    assert test.proof.ok
    assert len(site.requests) == 1


@pytest.mark.parametrize(
    ("expect", "check"),
    [
        ({"status": [200, 500]}, "status"),
        ({"within": "1h"}, "within"),
        ({"headers": {"x-cache": "HIT"}}, "header x-cache"),
        ({"headers": {"age": {"max": 60}}}, "header age"),
        ({"headers": {"x-debug": {"exists": False}}}, "header x-debug"),
        ({"text": {"contains": "Hello"}}, "text"),
        ({"text": {"not_matches": r"(?i)\b(fatal|panic)\s+error \d{3}"}}, "text"),
        ({"text": {"max_length": 5000}}, "text"),
        ({"schema": {"type": "object"}}, "schema"),
        ({"schema": {"properties": {"id": {"minimum": 0}}}}, "schema"),
        ({"schema": {"additionalProperties": {"not": {"type": "null"}}}}, "schema"),
        *(
            ({"json": {path: matcher}}, path)
            for path, matcher in [
                ("$.id", 7),
                ("$.public", {"one_of": [True, False]}),
                ("$.id", {"exists": True}),
                ("$.id", {"min": 0}),
                ("$.id", {"not_equals": None}),
                ("$.title", {"matches": ".+"}),
                ("$.title", {"not_contains": "error"}),
                ("$.title", {"one_of": ["Hello", ""]}),
                ("$.tags", {"min_length": 1}),
                ("$.tags", {"contains": "a"}),
                ("$.tags[*]", {"count": 1}),
                ("$.errors", {"max_length": 0}),
                ("$.errors[*]", {"count": 0}),
                ("$.errors[*].level", {"allow_empty": True, "not_equals": "fatal"}),
                ("$.errors[*].level", {"allow_empty": True, "max": 3}),
                ("$.debug.trace", {"exists": False}),
                ("$..password", {"exists": False}),
                ("$.jobs[?@.state == 'failed' && @.tries > 3]", {"exists": False}),
                ("$.jobs[?@.state != 'ok'].name", {"count": 0}),
            ]
        ),
    ],
    ids=str,
)
async def test_each_stated_check_catches_a_defect_aimed_at_it(bench, site, expect, check):
    test = await bench.set(expect=expect).proven()
    assert any(check in each.caught_by for each in test.trials if each.aimed_at == check)


@pytest.mark.parametrize(
    ("expect", "check"),
    [
        ({"text": {"matches": ".*"}}, "text"),
        ({"text": {"min_length": 0}}, "text"),
        ({"text": {"not_matches": "(?!)"}}, "text"),
        ({"json": {"$.title": {"matches": ".*"}}}, "$.title"),
        ({"json": {"$.tags": {"min_length": 0}}}, "$.tags"),
        ({"json": {"$.errors[*]": {"allow_empty": True, "matches": ".*"}}}, "$.errors[*]"),
        ({"json": {"$.errors[*]": {"allow_empty": True, "min_length": 0}}}, "$.errors[*]"),
        ({"headers": {"x-cache": {"matches": "HIT|"}}}, "header x-cache"),
        ({"schema": {"description": "anything"}}, "schema"),
        ({"status": {"min": 100}}, "status"),
    ],
    ids=str,
)
async def test_a_check_that_cannot_fail_fails_the_self_test(bench, site, expect, check):
    await bench.set(expect=expect).run()

    test = bench.selftest()

    assert (test.result, test.idle_checks, test.proof.ok) == ("failed", (check,), False)
    assert check in test.summary


async def test_a_schema_is_tried_on_a_long_listing_too(bench, server):
    url = server(lambda _: Answer(200, [{"id": n} for n in range(3000)])).url
    test = await bench.set(url=url, expect={"schema": {"items": {"required": ["id"]}}}).proven()
    assert catchers(test)["$[0].id is missing"] == ["schema"]
    assert bench.set(expect={"schema": {"items": {}}}).selftest().idle_checks == ("schema",)


async def test_an_idle_operator_beside_a_live_one_is_a_gap(bench, site):
    test = await bench.set(expect={"text": {"contains": "Hello", "matches": ".*"}}).proven()
    assert "text: no value was found that fails `matches`" in test.gaps


async def test_a_bad_control_proves_a_check_that_no_defect_trips(bench, site):
    await bench.set(expect={"text": {"not_matches": r"\p{Greek}{3}"}}).run()
    assert bench.selftest().idle_checks == ("text",)
    assert bench.set(controls={"bad": ["λάθος"]}).selftest().result == "proven"


async def test_a_bad_control_that_only_lacks_the_field_proves_no_check_of_it(bench, site):
    await bench.set(expect={"json": {"$.title": {"matches": ".*"}}}, controls={"bad": [{}]}).run()
    assert bench.selftest().idle_checks == ("$.title",)


async def test_a_pass_that_fails_todays_checks_fails_the_self_test(bench, site):
    run = await bench.run()
    test = bench.set(expect={"json": {"$.id": 8}}).selftest()
    assert test.result == "failed"
    assert f"run {run.id}, fails today: $.id is 7" in test.summary


async def test_without_a_pass_for_this_request_nothing_is_proven_or_stored(bench, site):
    never = bench.selftest()
    await bench.set(expect={"status": 404}).run()
    only_failures = bench.selftest()
    await bench.set(expect=None).run()
    moved = bench.set(url=f"{site.url}/elsewhere").selftest()

    for test in (never, only_failures, moved):
        assert (test.result, test.proof) == ("not_proven", None)
        assert "`watcher run p`" in test.summary


async def test_a_check_of_a_secret_is_a_gap_and_the_rest_is_proven(bench, server):
    grant = server(lambda _: Answer(200, {"access_token": "x1" * 20, "expires_in": 3600}))
    checks = {"$.access_token": {"min_length": 30}, "$.expires_in": {"min": 3000}}
    await bench.set(url=grant.url, expect={"json": checks}).run()

    test = bench.selftest()

    assert test.result == "proven", test.summary
    assert "$.access_token reads what was removed as a secret, so it was not tried" in test.gaps
    assert catchers(test)["$.expires_in is 2997"] == ["$.expires_in"]
    checks["$.access_token"] = {"min_length": 50}
    assert bench.set(expect={"json": checks}).selftest().result == "not_proven"


async def test_a_flow_is_tried_step_by_step(bench, site):
    steps = {
        "one": {"url": site.url, "capture": {"id": "$.id"}},
        "two": {"url": site.url + "/{{ id }}", "expect": {"json": {"$.id": "{{ id }}"}}},
    }
    found = catchers(await bench.set(kind="flow", url=None, steps=steps).proven())
    assert found["one: an empty body"] == ["one: capture id"]
    assert found["two: $.id is 8"] == ["two: $.id"]


async def test_a_cycle_catches_a_read_that_is_stale_just_beyond_what_is_allowed(bench, cms):
    update = {"method": "PATCH", "url": "/things/{{ id }}", "json": {"body": "{{ revision }}"}}
    order = ["create", "read", "update", "read", "delete", "list", "read"]
    settings = cycle({"update": update}, order=order, stale={"allow": "2s"})

    test = await bench.set({"targets": cms.targets}, **settings).proven()

    for defect in (
        "read did not show the object 3 s after create",
        "read did not show the new revision 3 s after update",
        "read still returned the object 3 s after delete",
    ):
        assert catchers(test)[defect] == ["stale_read"]
    assert "list never showed the object, so it proves no delete" in test.gaps


async def test_a_reader_that_takes_any_reply_for_absence_fails_the_self_test(bench, cms):
    public = {"url": "/things/0", "shows": "never", "absent": {"status": [200, 404]}}
    settings = cycle({"public": public}, order=["create", "read", "public", "delete", "read"])
    await bench.set({"targets": cms.targets}, **settings).run()
    assert bench.selftest().idle_checks == ("public: shows",)


async def test_a_reader_that_takes_any_tool_error_for_absence_has_a_gap(bench, agent):
    gap = "not caught: read: an unrelated error after delete"
    assert gap not in (await bench.set({"targets": agent.targets}, **CYCLE).proven()).gaps
    loose = CYCLE["steps"] | {"read": CYCLE["steps"]["read"] | {"absent": {"is_error": True}}}
    assert gap in (await bench.set(steps=loose).proven()).gaps
