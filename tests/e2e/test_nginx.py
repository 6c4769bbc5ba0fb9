"""Stale windows on a real nginx cache, checked against nginx's own access log."""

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


async def test_the_long_order_finds_the_window_that_nginx_logged(project, cache):
    project.write(cache.config(LONG, poll="250ms", confirm=2))
    gaps = []
    # A busy machine can hold up one reply for longer than the tolerance. Wrong bounds would be
    # wrong every time, and all else is asserted of every attempt.
    while len(gaps) < 4 and min(gaps, default=1) > 0.1:
        before = len(cache.log())
        run = await project.run()

        assert (run.outcome, run.reason, run.layer) == ("fail", "stale_read", "read_path")
        (window,) = [w for w in run.windows if (w.after, w.reader) == ("delete", "read")]
        hits = [line for line in cache.log()[before:] if line.cache == "HIT" and line.path != "/"]
        assert (window.stale_reads, window.reversals, window.proven) == (len(hits), 0, True)
        last_stale, first_fresh = cache.windows()[-1]
        assert 0 < window.min_seconds <= last_stale + 0.002  # the log is in whole milliseconds
        gaps.append(max(last_stale - window.min_seconds, abs(first_fresh - window.max_seconds)))

    assert min(gaps) <= 0.1, gaps
