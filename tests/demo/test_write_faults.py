"""What the practice site's orders, bookings, documents and agent do apart from the demo's cases."""

import json

import pytest

from watcher.demo import duplicates
from watcher.demo.documents import NO_ANSWER, OUTSIDER_TOKEN
from watcher.demo.webhooks import NotLoopback

OUTSIDER = {"Authorization": f"Bearer {OUTSIDER_TOKEN}"}


async def titles(client, collection):
    return [item["title"] for item in (await client.get(f"/api/{collection}")).json()["items"]]


async def ask(client, question):
    reply = await client.post("/api/ask", json={"question": question})
    *events, end = [event.removeprefix("data: ") for event in reply.text.strip().split("\n\n")]
    assert end == "[DONE]"
    return "".join(json.loads(e)["choices"][0]["delta"].get("content", "") for e in events)


async def test_switching_off_removes_only_the_copies_of_reviews(site, client):
    site.faults.switch("create-doubled", True)
    for title in ("first", "second"):
        await client.post("/api/reviews", json={"title": title})
    assert await titles(client, "reviews") == ["first", "first", "second", "second"]
    await client.delete("/api/reviews/2")

    site.faults.switch("create-doubled", False)

    assert await titles(client, "reviews") == ["first", "second"]


async def test_only_the_latest_idempotency_keys_are_remembered(client, monkeypatch):
    monkeypatch.setattr(duplicates, "MOST_IDEMPOTENCY_KEYS", 2)

    for key in "abcba":
        await client.post("/api/orders", json={"title": key}, headers={"Idempotency-Key": key})

    assert await titles(client, "orders") == list("abca")


@pytest.mark.parametrize(
    "url",
    [
        "http://192.0.2.1/inbox",
        "http://127.0.0.1.invalid/inbox",
        "http://127.0.0.1@hooks.invalid/inbox",
        "http://127.0.0.1:70000/inbox",
        "ftp://127.0.0.1/inbox",
        "",
    ],
)
def test_a_webhook_url_must_be_http_on_loopback(site, url):
    with pytest.raises(NotLoopback):
        site.bookings.send_webhooks_to(url)


async def test_a_deleted_document_is_forgotten_once_the_fault_is_off(site, client):
    text, question = "The code of the safe is 42.", "What is the code of the safe?"
    upload = await client.post("/api/documents", data={"title": "Safe"}, files={"file": text})
    site.faults.switch("deleted-document-used", True)
    await client.delete(upload.headers["Location"])
    assert await ask(client, question) == text
    assert await ask(client, "What is the code of the door?") == NO_ANSWER

    site.faults.switch("deleted-document-used", False)

    assert await ask(client, question) == NO_ANSWER


async def test_the_outsider_may_only_ask_and_a_stranger_may_not(stranger):
    question = {"question": "What is new?"}

    replies = [
        await stranger.post("/api/ask", json=question, headers=OUTSIDER),
        await stranger.get("/api/documents", headers=OUTSIDER),
        await stranger.post("/api/ask", json=question),
    ]

    assert [reply.status_code for reply in replies] == [200, 401, 401]


@pytest.mark.parametrize("path", ["documents", "ask", "agent", "orders", "bookings"])
async def test_a_body_without_the_needed_fields_is_refused(client, path):
    reply = await client.post(f"/api/{path}", json={}, headers={"Idempotency-Key": "a"})

    assert reply.status_code == 422
