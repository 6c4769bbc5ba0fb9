"""Stored runs judged again: what changes, and what cannot be known."""

import time
from dataclasses import replace

import pytest

from tests.support import providers
from tests.support.cms import cycle
from tests.support.proving import Bench
from tests.support.servers import HANG_UP, Answer
from watcher.model.run import Trigger
from watcher.selftest.replay import replay

SECRET = "s3cret-value-0123456789"


@pytest.fixture
def bench(project):
    return Bench(project)


def verdict(bench):
    record = bench.replay()
    return record["outcome"], record["reason"], record["changed"]


def why_not(bench):
    record = bench.replay()
    assert (record["outcome"], record["changed"]) == ("not_replayable", None), record["summary"]
    return record["summary"]


async def test_a_new_rule_renames_a_stored_failure_and_nothing_is_sent(bench, server):
    site = server(lambda _: Answer(409, "pool exhausted"))
    await bench.set(url=site.url).run()
    assert verdict(bench) == ("fail", "unexpected_status", False)

    rule = {"reason": "pool", "layer": "service", "when": {"text": {"contains": "pool"}}}
    record = bench.set({"classify": [rule]}).replay()

    assert (record["reason"], record["layer"], record["changed"]) == ("pool", "service", True)
    assert (record["was"]["reason"], record["was"]["layer"]) == ("unexpected_status", "unknown")
    assert len(site.requests) == 1


async def test_a_stricter_check_fails_a_pass_and_a_looser_one_passes_a_failure(bench, server):
    await bench.set(url=server(lambda _: Answer(200, {"n": 1})).url).run()
    bench.set(expect={"json": {"$.n": 2}})
    assert verdict(bench) == ("fail", "expectation_failed", True)
    await bench.run()
    assert verdict(bench.set(expect={"json": {"$.n": 1}})) == ("pass", None, True)


@pytest.mark.parametrize(
    "expect",
    [
        {"json": {"$.access_token": {"min_length": 20}}},
        {"json": {"$.access_token": {"max_length": 10}}},
        {"text": {"not_contains": SECRET}},
        {"text": {"not_matches": "s3cret"}},
        {"headers": {"set-cookie": {"contains": "Secure"}}},
        {"schema": {"properties": {"access_token": {"pattern": "^s3"}}}},
    ],
    ids=str,
)
async def test_a_check_that_needs_a_secret_is_neither_passed_nor_failed(bench, server, expect):
    reply = Answer(200, {"access_token": SECRET, "ok": True}, {"set-cookie": "a=b; Secure"})
    await bench.set(url=server(lambda _: reply).url).run()
    assert "removed as a secret" in why_not(bench.set(expect=expect))
    await bench.run()
    assert "removed as a secret" in why_not(bench)

    rest = {"json": {"$.ok": True, "$.access_token": {"exists": True}}, "text": {"contains": "ok"}}
    assert bench.set(expect=rest).replay()["outcome"] == "pass"


async def test_a_rule_about_a_secret_is_not_guessed_at(bench, server):
    await bench.set(url=server(lambda _: Answer(409, "no", {"set-cookie": "a=gone"})).url).run()
    rule = {"reason": "auth_rejected", "when": {"headers": {"set-cookie": {"contains": "gone"}}}}
    assert "the rule for auth_rejected" in why_not(bench.set(classify=[rule]))


async def test_what_was_never_observed_is_not_replayable(bench, server, project):
    url = server(lambda _: Answer(200, {"id": 1})).url
    steps = {"one": {"url": url}, "two": {"url": url}}
    run = await bench.set(kind="flow", steps=steps).run()
    using = {
        "one": {"url": url, "capture": {"id": "$.id"}},
        "two": {"url": url, "expect": {"json": {"$.id": "{{ id }}"}}},
    }

    assert "pruned" in replay(project.load(), run, None).why
    assert "not in the config" in replay(project.load(), replace(run, probe="q"), b"").why
    assert "three was not run" in why_not(bench.set(steps=steps | {"three": {"url": url}}))
    assert "two has been changed or removed" in why_not(bench.set(steps={"one": {"url": url}}))
    assert "{{ id }} was not captured" in why_not(bench.set(steps=using))
    assert "is now http" in why_not(bench.set(kind="http", steps=None, url=url))


async def test_a_flow_that_stopped_is_replayed_until_it_would_have_gone_on(bench, server):
    url = server(lambda _: Answer(200, {"key": 1})).url
    steps = {"one": {"url": url, "capture": {"id": "$.id"}}, "two": {"url": url + "/{{ id }}"}}
    await bench.set(kind="flow", steps=steps).run()
    steps["one"]["expect"] = {"status": 200}
    assert verdict(bench.set(steps=steps)) == ("fail", "expectation_failed", False)
    steps["one"]["capture"] = {"id": "$.key"}
    assert "two was not run" in why_not(bench.set(steps=steps))


async def test_a_run_that_was_cut_short_is_not_replayed_as_a_pass(bench, server, project):
    config = bench.set(url=server(lambda _: Answer()).url).project.load()
    async with project.runner() as runner:
        runner.interrupt()
        finished = await runner.run(config, config.probes["p"], Trigger.MANUAL)
    bench.keep(finished)
    assert "own trouble" in why_not(bench)


async def test_a_stale_window_is_held_against_todays_allowance(bench, cms):
    cached = []

    def twist(seen, answer):
        if seen.method == "DELETE":
            cached.extend([Answer(200, cms.things["3"])] * 3)
        again = (seen.method, seen.path) == ("GET", "/things/3")
        return cached.pop() if cached and again else answer()

    cms.twist = twist
    await bench.set({"targets": cms.targets}, **cycle()).run()
    stale = bench.probe["stale"]

    assert verdict(bench) == ("fail", "stale_read", False)
    assert verdict(bench.set(stale=stale | {"allow": "1h"})) == ("degraded", "stale_read", True)
    assert "was not polled" in why_not(bench.set(stale=stale | {"allow": "1h", "confirm": 99}))
    order = ["create", "read", "delete", "read"]
    assert "not today's order" in why_not(bench.set(stale=stale, order=order))


async def test_polls_whose_bodies_were_dropped_are_not_judged_by_new_checks(bench, cms):
    cached = []

    def twist(seen, answer):
        if seen.method == "DELETE":
            cached.extend([Answer(200, cms.things["3"] | {"padding": "x" * 200_000})] * 4)
        again = (seen.method, seen.path) == ("GET", "/things/3")
        return cached.pop() if cached and again else answer()

    cms.twist = twist
    await bench.set({"targets": cms.targets}, **cycle()).run()
    assert verdict(bench) == ("fail", "stale_read", False)
    bench.set(**cycle({"read": {"expect": {"json": {"$.id": 3}}}}))
    assert "were not kept" in why_not(bench)


async def test_an_answer_is_judged_by_new_checks_but_not_as_one_to_another_question(bench, server):
    url = server(lambda _: providers.text("openai-chat", "Lyon")).url
    bench.set(kind="generation", api="openai-chat", model="m", prompt="Capital?", base_url=url)
    await bench.set(expect={"text": "Paris"}, retries=1).run()

    assert verdict(bench) == ("fail", "invalid_output", False)
    assert "`expect`" in why_not(bench.set(expect={"text": "Lyon"}))
    await bench.run()
    assert verdict(bench.set(expect={"text": "Paris"})) == ("fail", "invalid_output", True)
    assert "`api`" in why_not(bench.set(api="anthropic"))


async def test_a_log_keeps_no_rows_for_new_rules(bench, project):
    (project.folder / "calls.csv").write_text("tool\nserch\n")
    bench.set(kind="log", file="calls.csv", tool_field="tool", tools_from=["search"])
    await bench.set(**{"from": "start"}).run()
    assert verdict(bench.set(description="new")) == ("fail", "unknown_tool_called", False)
    assert "counted, not kept" in why_not(bench.set(tools_from=["search", "serch"]))


async def test_failures_of_other_kinds_replay_alike(bench, server, agent):
    since = time.strftime("%Y-%m-%d", time.gmtime(time.time() - 5 * 86400))
    for settings, reason in [
        ({"url": server(lambda _: HANG_UP).url}, "connection_lost"),
        ({"kind": "command", "command": ["sh", "-c", "exit 2"]}, "expectation_failed"),
        ({"kind": "tools", "target": "agent", "require": "none"}, "tool_missing"),
        ({"kind": "heartbeat", "file": "report-*", "cron": "@daily", "since": since}, "missed_run"),
    ]:
        bench.probe = {}
        await bench.set({"targets": agent.targets}, **settings).run()
        assert verdict(bench) == ("fail", reason, False)
    assert "`cron`" in why_not(bench.set(cron="@hourly"))
