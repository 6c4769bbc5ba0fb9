"""Every page of a listing is read, or the run fails."""

import pytest

from tests.support.servers import Answer


def listing(seen):
    page = int(seen.query.get("page", 1))
    if page == 3:
        return Answer(200, {"items": [3], "url": None, "cursor": ""})
    url = f"?q=x&page={page + 1}"
    link = f'</first>; rel="prev", <{url}>; rel="next"'
    return Answer(200, {"items": [page], "url": url, "cursor": page + 1}, {"link": link})


@pytest.mark.parametrize(
    "paginate",
    [{"next": "$.url"}, {"next": {"header": "Link"}}, {"next": "$.cursor", "param": "page"}],
)
async def test_expectations_see_every_page(ask, server, paginate):
    site = server(listing)
    expect = {"json": {"$.items[*]": {"count": 3}}}
    run = await ask(site.url, path="/all?q=x", paginate=paginate, expect=expect)
    assert run.outcome == "pass"
    assert site.lines == ["GET /all?q=x", "GET /all?q=x&page=2", "GET /all?q=x&page=3"]


@pytest.mark.parametrize(("cap", "reason"), [(3, None), (2, "too_large")])
async def test_pages_beyond_the_cap_fail(ask, server, cap, reason):
    site = server(listing)
    run = await ask(site.url, paginate={"next": "$.url", "max_pages": cap})
    assert (run.reason, len(site.requests)) == (reason, cap)


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (Answer(500), "server_error"),
        (Answer(200, "<html>"), "expectation_failed"),
        (Answer(200, {"url": "http://[oops/"}), "expectation_failed"),
        (Answer(200, {"url": "/\ud800"}), "expectation_failed"),
        (Answer(200, {"url": "a-cursor"}), "probe_error"),
        (Answer(200, {"url": {"href": "/"}}), "probe_error"),
    ],
)
async def test_a_bad_later_page_fails_the_step(ask, server, second, reason):
    site = server(lambda seen: second if seen.query else listing(seen))
    run = await ask(site.url, paginate={"next": "$.url"})
    assert (run.reason, len(site.requests)) == (reason, 2)


async def test_a_page_that_names_itself_does_not_repeat_a_write(ask, server):
    site = server(Answer(200, {"url": "/"}))
    run = await ask(site.url, method="POST", paginate={"next": "$.url"})
    assert (run.reason, site.lines) == ("expectation_failed", ["POST /"])


async def test_a_page_at_another_origin_gets_no_credentials(ask, server):
    other = server(Answer(200, {}))
    site = server(Answer(200, {"url": other.url}))
    await ask(site.url, {"auth": {"bearer": "abcdef"}}, paginate={"next": "$.url"})
    assert "authorization" not in other.requests[0].headers
