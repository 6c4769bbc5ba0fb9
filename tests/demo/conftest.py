"""A practice site on a clock that the test moves, and a client for it."""

from dataclasses import dataclass

import httpx
import pytest

from watcher.demo.site import TOKEN, Site


@dataclass
class Clock:
    now: float = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def site(clock):
    return Site(ttl=5, clock=clock)


@pytest.fixture
async def stranger(site):
    transport = httpx.ASGITransport(site.app)
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
        yield client


@pytest.fixture
async def client(site):
    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(site.app),
        base_url="http://127.0.0.1",
        headers={"Authorization": f"Bearer {TOKEN}"},
    ) as client:
        yield client
