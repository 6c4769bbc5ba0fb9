"""Stale windows on a real nginx cache, checked against nginx's own access log."""

import json

import pytest

from tests.support.nginx import LONG, SHORT, nginx

TTL = 3


@pytest.fixture
def cache(tmp_path):
    with nginx(tmp_path / "nginx", ttl=TTL) as server:
        (server.files / "theirs.txt").write_text("not ours")
        yield server
        assert [file.name for file in server.files.iterdir()] == ["theirs.txt"]


async def test_the_short_order_never_fills_the_cache_and_passes(project, cache):
    run = await project.write(cache.config(SHORT)).run()

    assert run.outcome == "pass", run.summary
    assert [(line.method, line.status) for line in cache.log()] == [
        ("PUT", 201),
        ("GET", 200),
        ("DELETE", 204),
        ("GET", 404),
    ]


async def test_the_long_order_passes_without_the_cache(project, cache):
    config = cache.config(LONG) | {"targets": {"cache": {"base_url": cache.origin_url}}}

    run = await project.write(config).run()

    assert run.outcome == "pass", run.summary


async def test_the_long_order_gives_bounds_that_contain_the_window_in_nginxs_log(project, cache):
    """How tight they are depends on the machine's load: `tools/stale_windows.py` measures that."""
    finished = await project.write(cache.config(LONG, poll="250ms", confirm=2)).finish()

    run, visits = finished.run, json.loads(finished.evidence())["visits"]
    assert (run.outcome, run.reason, run.layer) == ("fail", "stale_read", "read_path")
    (window,) = [w for w in run.windows if (w.after, w.reader) == ("delete", "read")]
    hits = [line for line in cache.log() if line.cache == "HIT" and line.path != "/"]
    assert (window.stale_reads, window.reversals, window.proven) == (len(hits), 0, True)
    [(last_stale, first_fresh)] = cache.windows()
    rounding = 0.002  # the log is in whole milliseconds
    assert 0 < window.min_seconds <= last_stale + rounding
    # A window begins when the delete's reply arrives, which is up to a round trip after its line.
    [delete] = [each for v in visits if v["step"] == "delete" for each in v["exchanges"]]
    assert first_fresh - (delete["ended"] - delete["began"]) - rounding <= window.max_seconds
