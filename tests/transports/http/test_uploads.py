"""`files` sends a multipart form, in which values stay data."""

from email import message_from_bytes, policy

import pytest

from tests.support.servers import Answer
from watcher.config.problems import ConfigError

FILE = {"name": "notes.txt", "content": "Grüße\nfrom {{ marker }}"}


def parts_of(seen):
    head = f"content-type: {seen.headers['content-type']}\r\n\r\n".encode()
    parts = message_from_bytes(head + seen.body, policy=policy.HTTP).iter_parts()
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part.get_content_type(),
            part.get_payload(decode=True).decode(),
        )
        for part in parts
    ]


async def test_files_and_fields_arrive_as_a_form(project, server):
    site = server(Answer())
    files = {"file": FILE, "extra": {"name": "a", "content": "{}", "type": "application/json"}}

    run = await project.run(
        {"method": "POST", "url": site.url, "files": files, "form": {"tag": [1, 2]}}
    )

    *fields, first, second = parts_of(site.requests[0])
    assert run.outcome == "pass"
    assert [(name, text) for name, _, _, text in fields] == [("tag", "1"), ("tag", "2")]
    assert first[:3] == ("file", "notes.txt", "text/plain")
    assert first[3].startswith("Grüße\nfrom watcher")
    assert second == ("extra", "a", "application/json", "{}")


async def test_a_captured_name_cannot_add_a_header_or_a_part(project, server):
    site = server(Answer(200, {"name": 'a"; name="x\r\nX-Evil: 1\r\n\r\n--b'}))
    upload = {"method": "POST", "url": site.url, "files": {"file": FILE | {"name": "{{ name }}"}}}
    steps = {"get": {"url": site.url, "capture": {"name": "$.name"}}, "upload": upload}

    await project.run({"kind": "flow", "steps": steps})

    [(field, _, _, text)] = parts_of(site.requests[1])
    assert (field, text[:5]) == ("file", "Grüße")
    assert b"\nX-Evil" not in site.requests[1].body


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"json": {}}, "one body"),
        ({"body": "x"}, "one body"),
        ({"headers": {"Content-Type": "multipart/form-data"}}, "remove that header"),
    ],
)
def test_a_mistake_is_refused(project, keys, words):
    probe = {"name": "p", "kind": "http", "method": "POST", "url": "http://127.0.0.1:1"}
    with pytest.raises(ConfigError, match=words):
        project.write({"probes": [probe | {"files": {"file": FILE}} | keys]}).load()
