"""The healthy site's collections, cache and home page."""

import pytest

from watcher.demo.bodies import MAX_BODY_BYTES
from watcher.demo.cache import MAX_KEYS
from watcher.demo.store import MAX_ARTICLES


@pytest.mark.parametrize("path", ["/api/articles", "/api/notes"])
async def test_an_object_is_created_changed_and_deleted(client, path):
    created = await client.post(path, json={"title": "a", "body": "b"})
    url = created.headers["Location"]
    assert (created.status_code, url) == (201, f"{path}/4")
    assert created.json() == {"id": 4, "title": "a", "body": "b", "status": "draft"}
    assert (await client.get(url)).json() == created.json()

    changed = await client.patch(url, json={"body": "", "status": "published"})
    assert changed.json() == {"id": 4, "title": "a", "body": "", "status": "published"}

    assert (await client.delete(url)).json() == {"deleted": True, "id": 4}
    for method in ("GET", "PATCH", "DELETE"):
        assert (await client.request(method, url, json={})).status_code == 404
    assert (await client.post(path, json={"title": "a"})).json()["id"] == 5


async def test_next_keeps_the_search_and_ends_on_the_last_page(client):
    for number in range(4):
        await client.post("/api/articles", json={"title": f"a&b {number}"})
    first = (await client.get("/api/articles", params={"search": "a&b", "per_page": 2})).json()
    last = (await client.get(first["next"])).json()
    assert [item["id"] for item in first["items"] + last["items"]] == [4, 5, 6, 7]
    assert last["next"] is None


@pytest.mark.parametrize(
    ("body", "status"),
    [
        pytest.param(b"{", 400, id="cut"),
        pytest.param(b"\xff", 400, id="not-utf-8"),
        pytest.param(b'{"title": "\\ud800"}', 400, id="lone-surrogate"),
        pytest.param(b"[" * 5000, 400, id="deep"),
        pytest.param(b"[]", 422, id="array"),
        pytest.param(b"{}", 422, id="no-title"),
        pytest.param(b'{"title": 1}', 422, id="numeric-title"),
        pytest.param(b'{"title": "a", "status": "x"}', 422, id="unknown-status"),
        pytest.param(b'{"title": "a", "id": 1}', 422, id="unknown-field"),
        pytest.param(b" " * (MAX_BODY_BYTES + 1), 413, id="too-large"),
    ],
)
async def test_a_bad_body_is_refused_and_stores_nothing(client, body, status):
    reply = await client.post("/api/articles", content=body)
    assert reply.status_code == status
    assert reply.json()["error"]
    assert len((await client.get("/api/articles")).json()["items"]) == 3


@pytest.mark.parametrize("query", ["page=0", "page=x", "per_page=0", "per_page=1001"])
async def test_a_bad_query_is_refused(client, query):
    assert (await client.get(f"/api/articles?{query}")).status_code == 422


@pytest.mark.parametrize("id", ["x", "-1", pytest.param("9" * 5000, id="long")])
async def test_a_malformed_id_is_not_found(client, id):
    assert (await client.get(f"/api/articles/{id}")).status_code == 404


async def test_a_full_collection_refuses_more(site, client):
    for _ in range(MAX_ARTICLES - 3):
        site.articles.create("filler")
    assert (await client.post("/api/articles", json={"title": "a"})).status_code == 409
    await client.delete("/api/articles/4")
    assert (await client.post("/api/articles", json={"title": "a"})).status_code == 201


@pytest.mark.parametrize("url", ["/api/articles", "/api/articles/1"])
async def test_a_reply_is_cached_from_its_second_read_for_the_ttl(client, clock, url):
    seen = []
    for clock.now in (0, 1, 3.5, 5.999, 6):
        headers = (await client.get(url)).headers
        assert headers["Cache-Control"] == "max-age=5"
        seen.append(f"{headers['X-Cache']} {headers['Age']}")
    assert seen == ["MISS 0", "MISS 0", "HIT 2", "HIT 4", "MISS 0"]


async def test_each_url_is_cached_apart_and_a_write_invalidates_them_all(client):
    urls = ["/api/articles/1", "/api/articles/1?view=full"]
    for url in urls:
        seen = [(await client.get(url)).headers["X-Cache"] for _ in range(3)]
        assert seen == ["MISS", "MISS", "HIT"]
    await client.patch(urls[0], json={"title": "new"})
    assert [(await client.get(url)).json()["title"] for url in urls] == ["new", "new"]


def test_the_cache_drops_the_least_recently_read(site):
    for url in ("cold", "cold", "warm", "warm"):
        site.articles.read(1, url)
    for number in range(MAX_KEYS):
        site.articles.read(1, str(number))
        assert site.articles.read(1, "warm").hit
    assert not site.articles.read(1, "cold").hit


async def test_the_home_page_shows_published_articles_escaped(site, stranger):
    site.articles.create("<b>title", "<i>body", "published")
    site.articles.create("unfinished")
    page = (await stranger.get("/")).text
    assert all(text in page for text in ("Welcome", "&lt;b&gt;title", "&lt;i&gt;body"))
    assert "unfinished" not in page
