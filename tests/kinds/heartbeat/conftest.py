"""A heartbeat on a made-up clock."""

from contextlib import ExitStack, closing

import pytest

from tests.support.jobs import Watch


@pytest.fixture
def watch():
    with ExitStack() as opened:
        yield lambda *args, **settings: opened.enter_context(closing(Watch(*args, **settings)))
