"""A reader that never shows the object is reported with its real request and answer."""

import pytest

from tests.support import databases
from tests.support.agent import CYCLE, result
from tests.support.cms import STEPS, UPDATE, readme
from tests.support.servers import Answer

STALE = {"poll": "10ms", "watch": "50ms", "confirm": 2}
MISTYPED = {"url": "/thngs/{{ id }}"}


async def message_of(project, probe, targets, reason="stale_read"):
    run = await project.run(probe | {"stale": STALE}, targets=targets)
    assert run.reason == reason, run.summary
    assert run.faults[0].message in run.summary
    return run.faults[0].message


async def test_a_mistyped_url_is_given_with_its_method_and_status(project, cms):
    message = await message_of(project, readme({"read": MISTYPED}), cms.targets)
    assert message.startswith(f"read never showed the object: GET {cms.server.url}/thngs/3 ")
    assert ("status 404" in message, "check the URL" in message) == (True, True)


async def test_it_is_not_said_to_lag_behind_the_source(project, cms):
    steps = {"row": STEPS["read"] | {"source": True}, "read": MISTYPED}
    message = await message_of(project, readme(steps), cms.targets)
    assert ("/thngs/3" in message, "lags behind" in message) == (True, False)


async def test_a_mistyped_source_is_given_too(project, cms):
    steps = {"row": MISTYPED | {"source": True}}
    message = await message_of(project, readme(steps), cms.targets, "write_lost")
    assert f"GET {cms.server.url}/thngs/3 still returned status 404" in message
    assert ("another reader did" in message, "check the URL" in message) == (True, True)


async def test_a_reader_that_is_first_read_after_an_update_is_given_too(project, cms):
    order = ["create", "read", "update", "other", "delete", "read"]
    probe = readme({"update": UPDATE, "other": MISTYPED}, order=order)
    assert "/thngs/3 still returned status 404" in await message_of(project, probe, cms.targets)


async def test_a_redirect_is_followed_and_a_secret_is_hidden(project, cms):
    moved = Answer(302, "", {"location": "/home"})
    cms.twist = lambda seen, answer: moved if seen.path == "/old/3" else answer()
    project.env["API_KEY"] = "a-secret-value"
    probe = readme({"read": {"url": "/old/{{ id }}?key=${API_KEY}"}})
    message = await message_of(project, probe, cms.targets)
    assert f"GET {cms.server.url}/old/3?key=" in message
    assert f"(redirected to {cms.server.url}/home)" in message
    assert "a-secret-value" not in message


async def test_a_search_that_finds_nothing_is_given_with_its_status(project, cms):
    cms.twist = lambda seen, answer: Answer(200, []) if "q" in seen.query else answer()
    probe = readme({"search": {"url": "/things?q={{ marker }}"}})
    message = await message_of(project, probe, cms.targets)
    assert f"GET {cms.server.url}/things?q=watcher" in message
    assert "status 200 without the object" in message


@pytest.mark.parametrize(
    ("sql", "reason", "answer"),
    [
        ("select title from articles where title = upper(:title)", "stale_read", "no rows"),
        ("select id from articles where title = :title", "probe_error", "without the marker"),
    ],
)
async def test_a_query_is_given_with_its_parameters(project, sql, reason, answer):
    articles = databases.Articles(f"sqlite:///{project.folder}/articles.db").fill()
    search = {"sql": sql, "params": databases.MARKED}
    probe = {"kind": "cycle", "target": "db", "steps": databases.STEPS | {"search": search}}
    message = await message_of(project, probe, {"db": {"sql": articles.url}}, reason)
    assert f'"{sql}" with {{"title": "watcher' in message
    assert (" on sqlite://" in message, answer in message) == (True, True)


@pytest.mark.program
async def test_a_redis_command_is_given_with_its_key_and_no_password(project):
    steps = databases.KEYS | {"key": {"redis": ["GET", "prbe:{{ marker }}"]}}
    with databases.redis_server(project.folder) as keys:
        probe = {"kind": "cycle", "target": "keys", "steps": steps}
        message = await message_of(project, probe, {"keys": {"redis": keys.url}})
    assert "`GET prbe:watcher" in message
    assert f"on redis://127.0.0.1:{keys.port}/0 still returned nothing" in message
    assert "check the key" in message


async def test_a_tool_is_given_with_its_arguments_and_its_error(project, agent):
    not_found = result("note not found", error=True)
    agent.twist = lambda _, params: not_found if params.get("name") == "get" else None
    message = await message_of(project, CYCLE, agent.targets)
    assert 'the tool get with {"id": 7}' in message
    assert ("note not found" in message, "check the tool's arguments" in message) == (True, True)


async def test_a_command_is_given_with_its_exit_status(project, cms):
    absent = {"is_error": True, "text": {"contains": "No such file"}}
    steps = {"file": {"command": ["cat", "thngs/{{ id }}"], "absent": absent}}
    message = await message_of(project, readme(steps), cms.targets)
    assert "`cat thngs/3` still returned exit status 1" in message
    assert "No such file" in message
