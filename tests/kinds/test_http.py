"""`http`: one request, and what its run records."""

import pytest

from tests.support.servers import Answer


async def test_the_request_is_sent_as_written(project, server):
    site = server(Answer())
    step = {"method": "post", "query": {"q": ["a b", "c"]}, "form": {"m": "{{ marker }}"}}
    await project.run({"url": site.url, "headers": {"Accept": "text/x"}} | step)
    assert site.lines == ["POST /?q=a%20b&q=c"]
    assert site.requests[0].body.startswith(b"m=watcher")
    assert site.requests[0].headers["accept"] == "text/x"


@pytest.mark.parametrize(
    ("expect", "told"),
    [
        ({}, ("pass", None, None, "answered")),
        ({"json": {"$.up": True}}, ("pass", None, None, "verified")),
        ({"json": {"$.up": False}}, ("fail", "expectation_failed", "contract", "answered")),
    ],
)
async def test_verified_needs_expectations_that_held(project, server, expect, told):
    run = await project.run({"url": server(Answer(200, {"up": True})).url, "expect": expect})
    assert (run.outcome, run.reason, run.layer, run.reached) == told


async def test_an_error_that_is_expected_passes(project, server):
    run = await project.run({"url": server(Answer(404)).url, "expect": {"status": 404}})
    assert (run.outcome, run.reached) == ("pass", "verified")
