"""A run's page: its timeline, bodies and media."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import providers
from tests.support.cms import cycle
from tests.support.media import mp4, png
from tests.support.runs import made_run
from tests.support.servers import Answer
from watcher.base.spans import spoken_span
from watcher.model.run import Trigger
from watcher.store import runs
from watcher.web.pages.exhibits import excerpt


async def evidence(watched, probe="home"):
    await watched.showing(f"/probes/{probe}", "kept")
    return await watched.get(f"/probes/{probe}/evidence")


async def test_stale_polls_fold_and_the_first_fresh_one_shows_though_its_status_is_the_same(
    watch, cms
):
    cached = []

    def cache(seen, answer):
        if seen.method == "DELETE":
            cached.extend([list(cms.things.values())] * 9)
        if seen.target == "/things" and cached:
            return Answer(200, cached.pop(), {"age": "7"})
        return answer()

    cms.twist = cache
    stale = {"poll": "5ms", "watch": "60s", "confirm": 2, "copies": 1}
    probe = cycle(order=["create", "list", "delete", "list"], stale=stale)
    del probe["steps"]["read"]
    watched = await watch(probe, targets=cms.targets)
    page = await evidence(watched, "p")
    assert "6 more polls like the one before" in page.text
    assert "9 of 11" in page.text
    assert page.text.count("shows the marker · age: 7") == 3
    assert '"title": "theirs"' in page.text
    unfolded = await watched.get(f"{page.path}?polls=1")
    assert unfolded.text.count("shows the marker · age: 7") == 9
    assert unfolded.html.count('<span class="badge warn">stale</span>') == 9
    assert page.html.count('<span class="badge warn">stale</span>') == 4  # one is the fold

    [run] = await watched.json("runs")
    [window] = [each for each in run["windows"] if each["stale_reads"]]
    figure = spoken_span(window["min_seconds"], window["max_seconds"])
    assert f"still returned the object {figure} after delete" in page.text
    assert f"stale for {figure}" in page.text


@pytest.mark.parametrize(("api", "stream"), [("openai-images", False), ("gemini", True)])
async def test_an_image_inside_an_answer_is_shown(watch, server, api, stream):
    site = server(providers.image(api, png(), stream=stream))
    ask = {"kind": "generation", "api": api, "base_url": site.url, "model": "m", "stream": stream}
    watched = await watch(ask | {"prompt": "Draw.", "want": "image", "api_key": "k" * 20})
    page = await evidence(watched)
    [source] = [each for each in page.addresses("img", "src") if each.startswith("/runs/")]
    image = await watched.http.get(source)
    assert (image.content, image.headers["content-type"]) == (png(), "image/png")
    assert "Attempts" in page.text
    assert base64.b64encode(png()).decode() not in page.html


async def test_a_video_is_known_by_its_content_and_served_in_ranges(watch, server):
    video = mp4()
    watched = await watch({"url": server(Answer(200, video, {"content-type": "text/html"})).url})
    [source] = (await evidence(watched)).addresses("video", "src")
    for wanted, status, content in [
        ("bytes=0-1", 206, video[:2]),
        ("bytes=100-", 206, video[100:]),
        ("bytes=0-999999999", 206, video),
        ("bytes=999999999-", 416, b""),
        ("lines=1", 200, video),
    ]:
        reply = await watched.http.get(source, headers={"range": wanted})
        assert (reply.status_code, reply.content) == (status, content)
    assert reply.headers["content-type"] == "video/mp4"


async def test_a_chat_shows_its_screenshot_and_media_after_its_probe_is_gone(watch):
    watched = await watch({"kind": "heartbeat"})
    shot, image = ({"base64": base64.b64encode(png(seed)).decode()} for seed in (1, 2))
    turn = {
        "visit": {"step": "prompt", "at": 0},
        "answer": {"media": [image, "<svg/>"]},
        "place": {},
        "old_media": [image],
    }
    files = [{"name": "page.png", "data": shot}]
    stored = json.dumps({"started_at": 0, "marker": "m", "files": files, "turns": [turn]}).encode()
    run = made_run(1.9e9, "media_not_new", kind="chat_page", trigger=Trigger.MANUAL)
    await watched.daemon.store.write(
        lambda connection: runs.add_uncounted(connection, runs.RunToStore(run, "", lambda: stored))
    )
    page = await watched.get(f"/runs/{run.id}")
    sources = [each for each in page.addresses("img", "src") if each.startswith("/runs/")]
    assert [(await watched.http.get(each)).content for each in sources] == [png(1), png(2)]
    assert "In answer 1 · Already on the page" in page.text
    assert "no image or video that can be shown safely" in page.text


async def test_a_large_body_is_shortened_and_downloads_whole(watch, server):
    body = "line of text\n" * 50_000
    watched = await watch({"url": server(Answer(500, body)).url})
    page = await evidence(watched)
    assert ("shortened here" in page.text, len(page.html) < 50_000) == (True, True)
    [download] = [each for each in page.addresses() if "/files/" in each]
    assert (await watched.http.get(download)).text == body
    assert (await watched.get(download[:-1])).status == 404


@given(
    st.recursive(
        st.none() | st.integers() | st.text('ab ",:{[]}\\é\n'),
        lambda inner: st.lists(inner) | st.dictionaries(st.text('a":,'), inner),
        max_leaves=8,
    )
)
def test_json_is_indented_as_the_standard_library_would(document):
    body = json.dumps([document], separators=(",", ":")).encode()
    assert excerpt(body, 10_000).text == json.dumps([document], indent=2)


def test_indenting_respells_nothing():
    assert excerpt(b'{"a":1.10,"a":1e3}', 100).text == '{\n  "a": 1.10,\n  "a": 1e3\n}'
    assert excerpt(b"[info] a, b", 100).text == "[info] a, b"
