"""The chat page's server. What its script does is tested with the probes that drive it."""

import json
import re

import pytest

from watcher.demo.chat.assistant import LATE_SECONDS
from watcher.demo.chat.service import MAX_CONVERSATIONS


async def opened(client, path="/chat"):
    page = (await client.get(path)).text
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


async def say(client, text):
    key = (await opened(client))["id"]
    return key, (await client.post(f"/chat/{key}/messages", json={"text": text})).json()


async def test_a_conversation_is_kept_under_its_own_url(stranger):
    key, reply = await say(stranger, "</script> hello")

    assert reply["messages"][-1] == {"role": "bot", "text": "You said: </script> hello"}
    assert (await opened(stranger, f"/chat/{key}"))["messages"] == reply["messages"]
    assert (await opened(stranger))["messages"] == []


@pytest.mark.parametrize(("swallowed", "messages"), [(False, 2), (True, 0)])
async def test_a_prompt_is_counted_even_if_it_is_swallowed(site, stranger, swallowed, messages):
    site.faults.switch("chat-swallowed", swallowed)

    _, reply = await say(stranger, "hello")

    assert len(reply["messages"]) == messages
    assert (await stranger.get("/chat/prompts")).json()["count"] == 1


async def test_a_file_needs_the_pages_cookie(stranger):
    _, reply = await say(stranger, "Draw a circle")
    url = reply["messages"][-1]["file"]

    assert (await stranger.get(url)).content.startswith(b"\x89PNG")
    stranger.cookies.clear()
    assert (await stranger.get(url)).status_code == 403


async def test_a_late_image_follows_its_announcement(site, stranger, clock):
    site.faults.switch("chat-late-image", True)
    key, early = await say(stranger, "Draw a circle")
    clock.now = LATE_SECONDS
    late = (await stranger.get(f"/chat/{key}/messages")).json()

    assert (early["more"], "file" in early["messages"][-1]) == (True, False)
    assert (late["more"], "file" in late["messages"][-1]) == (False, True)


async def test_the_login_wall_opens_to_a_login(site, stranger):
    key, _ = await say(stranger, "hello")
    site.faults.switch("chat-login-wall", True)
    assert 'id="login"' in (await stranger.get(f"/chat/{key}")).text
    assert (await stranger.get(f"/chat/{key}/messages")).status_code == 401

    await stranger.post("/chat/login")

    assert len((await opened(stranger, f"/chat/{key}"))["messages"]) == 2


@pytest.mark.parametrize("body", [b"{", b'{"text": 1}', b'{"text": "a", "upload": "a"}'])
async def test_a_malformed_prompt_is_refused(site, stranger, body):
    key = (await opened(stranger))["id"]

    assert (await stranger.post(f"/chat/{key}/messages", content=body)).status_code == 400
    assert site.chat.count == 0


async def test_the_oldest_conversation_is_forgotten_at_the_cap(stranger):
    keys = [(await opened(stranger))["id"] for _ in range(MAX_CONVERSATIONS + 1)]

    assert [(await stranger.get(f"/chat/{key}")).status_code for key in keys[:2]] == [404, 200]
