"""Reading a scripted reply without a server."""

import json

import pytest

from watcher.kinds.generation.dialects import DIALECTS
from watcher.model.evidence import Reply


@pytest.fixture(scope="session")
def read():
    """Unless told, a stream was asked for if the reply is labelled as one."""

    def read(api, scripted, streamed=None, **options):
        body = (
            scripted.body
            if isinstance(scripted.body, bytes)
            else json.dumps(scripted.body).encode()
        )
        if streamed is None:
            streamed = scripted.headers.get("content-type") == "text/event-stream"
        reply = Reply(scripted.status, tuple(scripted.headers.items()), body)
        return DIALECTS[api].read(reply, streamed, options)

    return read
