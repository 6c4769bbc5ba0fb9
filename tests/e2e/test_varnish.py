"""Cycles through real Varnish: its TTL, its grace, and the reads that it never serves."""

import json
from contextlib import ExitStack

import pytest

from tests.support.cms import THEIRS, readme
from tests.support.programs import eventually
from tests.support.varnish import varnish

PROMISE = [{"name": "gone", "probes": ["p"]}]


@pytest.fixture
def cached(project, cms, tmp_path):
    """Call it with a probe and Varnish's times. Nothing may be left afterwards."""
    with ExitStack() as stack:

        def start(probe, *, ttl, grace="0s", **target):
            cache = stack.enter_context(
                varnish(tmp_path / "v", cms.server.port, ttl=ttl, grace=grace)
            )
            targets = {"cms": {"base_url": cache.url, **target}}
            project.write({"targets": targets, "probes": [probe], "promises": PROMISE})
            return cache

        yield start
        assert (cms.things, project.cli("cleanup").stdout) == (THEIRS, "There are no leftovers.\n")


async def test_a_ttl_is_measured_within_a_tenth_of_a_second_of_the_log(project, cached):
    cache = cached(readme(stale={"poll": "50ms", "watch": "1m"}), ttl="4s")

    finished = await project.finish()

    run, window = finished.run, finished.run.windows[-1]
    assert (run.reasons, window.after, window.reversals) == (["stale_read"], "delete", 0)
    visits = json.loads(finished.evidence())["visits"]
    log = eventually(lambda: len(lines := cache.log()) >= len(visits) and lines)
    [delete] = [line for line in log if line.method == "DELETE"]
    reads = [line for line in log if line.at > delete.at and line.target == delete.target]
    stale = [line for line in reads if line.status == 200]
    last_stale, first_fresh = stale[-1].at - delete.at, reads[len(stale)].at - delete.at
    assert ({line.handling for line in stale}, len(stale)) == ({"hit"}, window.stale_reads)

    # A busy machine can hold up a request, and the run's own record says for how long.
    trips = [(v["step"], e["ended"] - e["began"]) for v in visits for e in v["exchanges"]]
    at = [step for step, _ in trips].index("delete")
    held_up = max(
        0, sum(seconds for _, seconds in [trips[at], *trips[at + len(stale) :][:2]]) - 0.05
    )
    assert 0 <= last_stale - window.min_seconds + 0.005 <= 0.1 + held_up
    assert abs(first_fresh - window.max_seconds) <= 0.1 + held_up


@pytest.mark.parametrize(("grace", "second"), [("1h", "fail"), ("0s", "pass")])
def test_grace_that_a_poll_would_heal_fails(project, cached, grace, second):
    cached(readme(stale={"allow": "5s", "poll": "200ms"}), ttl="2s", grace=grace)

    runs = project.json("run", "--repeat", 2)

    assert [run["outcome"] for run in runs] == ["degraded", second]
    assert runs[1]["reasons"] == (["stale_read"] if second == "fail" else [])


def test_reads_that_bypass_it_are_warned_of_and_a_visitor_is_served_stale(project, cached):
    cache = cached(readme(), ttl="1h", auth={"bearer": "the-token"})

    [run] = project.json("run")
    project.cli("selftest")
    [promise] = project.json("coverage")

    assert {line.handling for line in cache.log()} == {"pass"}
    assert (run["outcome"], promise["state"]) == ("pass", "covered")
    for text in (run["summary"], run["warnings"][0], promise["warning"]):
        assert "no read was served by it" in text

    targets = {"cms": {"base_url": cache.url, "auth": {"bearer": "the-token"}}}
    visitor = readme({"visitor": {"url": "/things/{{ id }}", "auth": False}})
    project.write({"targets": targets, "probes": [visitor], "promises": PROMISE})
    [run] = project.json("run")
    assert (run["reasons"], "warnings" in run) == (["stale_read"], False)
    assert run["summary"].startswith("visitor still returned the object")
    assert project.json("coverage")[0]["warning"] is None
