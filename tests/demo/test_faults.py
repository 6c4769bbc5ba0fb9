"""Each fault of the articles beside its healthy control, and the switches."""

import pytest

from watcher.demo.faults import FAULTS
from watcher.demo.site import Site


async def read_then_delete(client, reads, path="/api/articles"):
    url = (await client.post(path, json={"title": "canary"})).headers["Location"]
    for _ in range(reads):
        await client.get(url)
    await client.delete(url)
    return url


@pytest.mark.parametrize(
    ("fault", "reads", "status"),
    [(None, 2, 404), ("stale-read", 2, 200), ("stale-read", 1, 404), ("stale-list", 2, 404)],
)
async def test_stale_read_needs_two_reads_and_lasts_the_ttl(
    site, client, clock, fault, reads, status
):
    if fault:
        site.faults.switch(fault, True)
    url = await read_then_delete(client, reads)
    clock.now = 4.999
    assert (await client.get(url)).status_code == status
    clock.now = 5
    assert (await client.get(url)).status_code == 404


@pytest.mark.parametrize(
    ("fault", "listed"), [(None, True), ("stale-list", False), ("stale-read", True)]
)
async def test_stale_list_hides_a_new_article_for_the_ttl(site, client, clock, fault, listed):
    if fault:
        site.faults.switch(fault, True)
    for _ in range(2):
        await client.get("/api/articles")
    await client.post("/api/articles", json={"title": "canary"})
    assert ("canary" in (await client.get("/api/articles")).text) is listed
    clock.now = 5
    assert "canary" in (await client.get("/api/articles")).text


@pytest.mark.parametrize("fault", ["stale-read", "stale-list"])
async def test_switching_a_cache_fault_off_empties_the_cache(client, fault):
    await client.put(f"/faults/{fault}")
    urls = ["/api/articles", "/api/articles/1"]
    for url in urls * 2:
        await client.get(url)
    await client.delete(f"/faults/{fault}")
    assert [(await client.get(url)).headers["X-Cache"] for url in urls] == ["MISS", "MISS"]


@pytest.mark.parametrize(("on", "status"), [(False, "draft"), (True, "published")])
async def test_default_published_changes_only_the_default(site, client, on, status):
    site.faults.switch("default-published", on)
    assert (await client.post("/api/articles", json={"title": "a"})).json()["status"] == status
    explicit = await client.post("/api/articles", json={"title": "a", "status": "draft"})
    assert explicit.json()["status"] == "draft"


@pytest.mark.parametrize(("on", "content"), [(False, {"deleted": True, "id": 1}), (True, {})])
async def test_bare_delete_deletes_without_saying_so(site, client, on, content):
    site.faults.switch("bare-delete", on)
    reply = await client.delete("/api/articles/1")
    assert (reply.status_code, reply.json()) == (200, content)
    assert (await client.get("/api/articles/1")).status_code == 404


async def test_the_session_cap_counts_the_sessions_that_are_open(site, client, clock):
    async def opened(count):
        return [(await client.post("/api/sessions")).status_code for _ in range(count)]

    assert await opened(3) == [201] * 3
    site.faults.switch("session-cap", True)
    refusal = await client.post("/api/sessions")
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "30")
    clock.now = 30
    first = (await client.post("/api/sessions")).json()["id"]
    assert await opened(2) == [201, 429]
    closed = [(await client.delete(f"/api/sessions/{first}")).status_code for _ in range(2)]
    assert closed == [204, 404]
    assert await opened(2) == [201, 429]


async def test_a_pool_that_leaks_runs_out_and_is_whole_once_mended(site, client):
    async def searches():
        return [(await client.get("/api/search?q=hours")).status_code for _ in range(5)]

    assert await searches() == [200] * 5
    site.faults.switch("pool-exhausted", True)
    assert await searches() == [200, 200, 200, 503, 503]
    site.faults.switch("pool-exhausted", False)
    assert await searches() == [200] * 5


async def test_notes_stay_healthy_under_every_fault(site, client):
    for name in FAULTS:
        site.faults.switch(name, True)
    url = await read_then_delete(client, 2, "/api/notes")
    assert (await client.get(url)).status_code == 404
    assert (await client.post("/api/notes", json={"title": "a"})).json()["status"] == "draft"
    assert (await client.delete("/api/notes/1")).json() == {"deleted": True, "id": 1}
    assert "X-Cache" not in (await client.get("/api/notes")).headers


async def test_faults_are_listed_and_switched_over_http(site, stranger):
    await stranger.put("/faults/bare-delete")
    assert (await stranger.get("/faults")).json() == [
        {"name": name, "description": text, "on": name == "bare-delete"}
        for name, text in FAULTS.items()
    ]
    await stranger.delete("/faults/bare-delete")
    assert "bare-delete" not in site.faults


async def test_an_unknown_fault_is_refused_with_the_known_ones(site, stranger):
    for use in (
        lambda: Site(faults=["typo"]),
        lambda: site.faults.switch("typo", False),
        lambda: "typo" in site.faults,
    ):
        with pytest.raises(ValueError, match=r"'typo'.*stale-read, stale-list"):
            use()
    reply = await stranger.put("/faults/typo")
    assert reply.status_code == 404
    assert "stale-read" in reply.json()["error"]
