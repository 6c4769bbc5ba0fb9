"""With a reply's secrets removed, replay and the self-test agree with the run, or say why not."""

import pytest

from tests.support import providers
from tests.support.media import png
from tests.support.proving import Bench
from tests.support.servers import Answer

SECRET = "Zq7kP2mW9xTb4Lc8"


@pytest.fixture
def bench(project, server):
    url = server(Answer(200, {"api_key": SECRET, "state": "ready"})).url
    return Bench(project).set(url=url)


async def test_checks_that_do_not_read_the_secret_are_proven(bench):
    test = await bench.set(expect={"json": {"$.state": "ready"}}).proven()
    assert not any("secret" in gap for gap in test.gaps)


@pytest.mark.parametrize(
    "expect",
    [
        {"json": {"$.api_key": {"matches": "^Zq"}}},
        {"schema": {"properties": {"api_key": {"minLength": 16}}}},
        {"text": {"matches": r"Zq\w+"}},
    ],
)
async def test_a_check_that_reads_it_is_a_gap_and_is_not_replayed(bench, expect):
    run = await bench.set(expect={"status": 200} | expect).run()
    assert (run.outcome, SECRET in str(run)) == ("pass", False)
    replayed, test = bench.replay(), bench.selftest()
    assert replayed["outcome"] == "not_replayable"
    assert "removed as a secret" in replayed["summary"]
    assert test.result == "proven"
    assert any("removed as a secret" in gap for gap in test.gaps)


async def test_an_image_behind_a_signed_url_is_proven(project, server):
    files = server(Answer(200, png(0), {"content-type": "image/png"}))
    model = server(providers.image_link(f"{files.url}/a.png?se=2030-01-01&sig={SECRET}%3D"))
    settings = {"api": "openai-images", "model": "m", "prompt": "Draw.", "base_url": model.url}
    bench = Bench(project).set(kind="generation", **settings)
    await bench.proven()
    assert SECRET in files.lines[0]
    assert SECRET not in str(bench.last)


async def test_a_token_that_is_captured_from_a_large_page_goes_where_it_is_sent_too(bench, server):
    page = f'<input name="csrf_token" value="{SECRET}">' + "<p>Hello</p>" * 500
    site = server(Answer(200, page, {"content-type": "text/html"}))
    form = {"url": site.url, "capture": {"csrf": {"regex": 'value="(\\w+)"'}}}
    steps = {"form": form, "send": {"url": site.url + "/{{ csrf }}"}}
    finished = await bench.project.finish({"kind": "flow", "steps": steps})
    assert site.lines[1] == f"GET /{SECRET}"
    assert SECRET.encode() not in finished.evidence()
