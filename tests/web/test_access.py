"""Who may ask, and what a page on another site cannot do."""

from types import SimpleNamespace

import httpx
import pytest
from starlette.responses import Response

from watcher.base.redaction import Redactor
from watcher.config.loaded import Config, Shared
from watcher.kinds.heartbeat.settings import HeartbeatProbe
from watcher.web.access import Access, Guard
from watcher.web.refused_pings import RefusedPings

BROWSER = {"user-agent": "Mozilla/5.0", "accept-language": "en"}
LYNX = {"user-agent": "Lynx/2.9.0dev.12 libwww-FM/2.14", "accept-language": "en"}
TYPED = BROWSER | {"sec-fetch-site": "none"}
JOBS = [
    HeartbeatProbe(name="by-name", kind="heartbeat", every="1h"),
    HeartbeatProbe(name="by-token", kind="heartbeat", every="1h", token="s3cret"),
    HeartbeatProbe(name="grasping", kind="heartbeat", every="1h", token="metrics"),
]
SHARED = Shared(external_url="https://watcher.example")
BACKEND = SimpleNamespace(config=Config({job.name: job for job in JOBS}, {}, SHARED, Redactor()))


async def status(access, method, path, **options):
    transport = httpx.ASGITransport(Guard(Response(), access, BACKEND))
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1:9810") as client:
        return (await client.request(method, path, **options)).status_code


@pytest.mark.parametrize(
    ("path", "options", "expected"),
    [
        ("/healthz", {}, 200),
        ("/readyz", {}, 200),
        ("/metrics", {}, 401),
        ("/ping/s3cret/start", {}, 200),
        ("/s3cret", {}, 200),
        ("/ping/by-name", {}, 401),
        ("/ping/by-name", {"auth": ("", "right")}, 200),
        ("/ping/s3cret", {"headers": BROWSER | {"sec-fetch-site": "cross-site"}}, 403),
        ("/ping/s3cret", {"headers": TYPED}, 200),
        ("/ping/s3cret", {"headers": LYNX}, 200),
        ("/s3cret/fail", {"headers": BROWSER}, 200),
        ("/ping/s3cret", {"headers": {"referer": "http://other.example/"}}, 200),
        ("/ping/s3cret", {"headers": BROWSER | {"referer": "http://127.0.0.1:9810/"}}, 200),
        ("/ping/s3cret", {"headers": BROWSER | {"referer": "http://other.example/"}}, 403),
        ("/ping/s3cret", {"headers": BROWSER | {"origin": "http://other.example"}}, 403),
        ("/ping/s3cret", {"headers": TYPED | {"sec-purpose": "prefetch"}}, 403),
        ("/ping/s3cret", {"headers": TYPED | {"sec-purpose": "prefetch;prerender"}}, 403),
        ("/ping/by-name", {"headers": BROWSER, "auth": ("", "right")}, 403),
        ("/api/v1/runs", {"headers": {"authorization": "Bearer wrong"}}, 401),
        ("/api/v1/runs", {"headers": {"authorization": b"Basic \xff!"}}, 401),
        ("/api/v1/runs", {"auth": ("right", "wrong")}, 401),
        ("/api/v1/runs", {"headers": {"authorization": "bearer right"}}, 200),
        ("/api/v1/runs", {"auth": ("anyone", "right")}, 200),
    ],
)
async def test_the_token_guards_all_but_the_health_routes_and_token_pings(path, options, expected):
    assert await status(Access("right"), "GET", path, **options) == expected


@pytest.mark.parametrize("token", [None, "right"])
@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, 200),
        ({"accept-language": "*", "user-agent": "node"}, 200),
        (BROWSER | {"sec-fetch-site": "same-origin"}, 200),
        (BROWSER | {"origin": "http://127.0.0.1:9810"}, 200),
        (BROWSER | {"sec-fetch-site": "cross-site"}, 403),
        (BROWSER | {"sec-fetch-site": "same-site"}, 403),
        (BROWSER | {"origin": "http://127.0.0.1:8000"}, 403),
        (BROWSER | {"origin": "null"}, 403),
        (BROWSER, 403),
    ],
)
async def test_another_site_changes_nothing_even_with_a_remembered_password(
    token, headers, expected
):
    found = await status(Access(token), "POST", "/-/reload", headers=headers, auth=("", "right"))
    assert found == expected


@pytest.mark.parametrize(
    ("access", "path", "headers", "expected"),
    [
        (Access(), "/api/v1/runs", {"host": "localhost:9810"}, 200),
        (Access(), "/api/v1/runs", {"host": "[::1]:9810"}, 200),
        (Access(), "/api/v1/runs", {"host": "other.example"}, 403),
        (Access(), "/api/v1/runs", BROWSER | {"host": "watcher.example"}, 200),
        (Access(), "/ping/s3cret", {"host": "other.example"}, 200),
        (Access(), "/metrics", {"host": "other.example"}, 200),
        (Access(beyond_loopback=True), "/api/v1/runs", {"host": "other.example"}, 200),
        (Access(beyond_loopback=True), "/api/v1/runs", BROWSER | {"host": "other.example"}, 403),
    ],
)
async def test_without_a_token_a_foreign_host_name_is_refused(access, path, headers, expected):
    assert await status(access, "GET", path, headers=headers) == expected


def test_refused_pings_are_logged_once_in_ten_minutes_with_a_count_and_no_token(caplog):
    refused = RefusedPings()
    for now in range(601):
        for path, status in [(f"/ping/s3cret{now}", 404), ("/s3cret", 403), ("/nothing", 404)]:
            refused.note(BACKEND.config, {"path": path, "client": ("127.0.0.1", 1)}, status, now)
    assert [("by-token" in line, "599 more" in line) for line in caplog.messages] == [
        (False, False),
        (True, False),
        (False, True),
        (True, True),
    ]
    assert "s3cret" not in caplog.text
