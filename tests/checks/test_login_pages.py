"""A request that is redirected to a login page was refused, though the page is a 200."""

import pytest

from tests.support.cms import readme
from tests.support.debts import count, leftovers
from tests.support.servers import Answer

LOGIN = Answer(200, '<form><input name="p"\n TYPE=password></form>')


def redirecting(page, status=302):
    return lambda seen: (
        page if seen.path == "/login" else Answer(status, "", {"location": "/login"})
    )


@pytest.mark.parametrize(
    ("step", "status", "page", "reason"),
    [
        ({"method": "POST"}, 302, LOGIN, "auth_rejected"),
        ({"method": "DELETE"}, 303, LOGIN, "auth_rejected"),
        (
            {"method": "POST", "expect": {"status": 200, "within": "1m"}},
            302,
            LOGIN,
            "auth_rejected",
        ),
        ({"method": "POST"}, 302, Answer(200, "Saved. Change your password?"), None),
        ({"method": "POST", "expect": {"text": {"contains": "form"}}}, 302, LOGIN, None),
        ({"method": "POST", "url": "/logout"}, 302, LOGIN, None),
        ({"method": "GET"}, 302, LOGIN, None),
    ],
)
async def test_a_write_that_ends_at_a_password_field(project, server, step, status, page, reason):
    targets = {"t": {"base_url": server(redirecting(page, status)).url}}
    run = await project.run({"target": "t", "url": "/save"} | step, targets=targets)
    assert run.reason == reason


async def test_a_cycle_whose_session_ends_at_the_delete_keeps_its_debt(project, cms):
    turned = redirecting(LOGIN, 303)
    cms.twist = lambda seen, answer: turned(seen) if count(cms, "DELETE") else answer()
    run = await project.run(readme(), targets=cms.targets)
    assert (run.reasons, len(await leftovers(project))) == (["auth_rejected", "cleanup_failed"], 1)


@pytest.mark.parametrize(("shows", "reason"), [("marker", "auth_rejected"), ("never", None)])
async def test_a_reader_at_a_login_page_sees_an_error_unless_it_should(project, cms, shows, reason):
    turned = redirecting(LOGIN)
    cms.twist = lambda seen, answer: answer() if seen.path.startswith("/things") else turned(seen)
    visitor = {"visitor": {"url": "/drafts/{{ id }}", "auth": False, "shows": shows}}
    assert (await project.run(readme(visitor), targets=cms.targets)).reason == reason


async def test_a_targets_login_that_asks_for_the_password_again_has_failed(project, server):
    site = server(lambda seen: LOGIN if seen.path == "/login" else Answer())
    login = {"method": "POST", "url": "/login", "form": {"password": "a-wrong-one"}}
    targets = {"t": {"base_url": site.url, "auth": {"login": login}}}
    assert (
        await project.run({"target": "t", "url": "/"}, targets=targets)
    ).reason == "auth_rejected"
