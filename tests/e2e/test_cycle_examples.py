"""The examples about duplicates, webhooks, documents and agents, on the practice site.

The tests shorten the time that an example waits, and change none of its requests. The site does
all its work before it replies, so no result depends on those times.
"""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest
import yaml

from tests.support.project import ROOT
from tests.support.proving import Bench
from watcher.demo.documents import OUTSIDER_TOKEN
from watcher.demo.site import TOKEN, Site
from watcher.demo.webhooks import INBOX_TOKEN
from watcher.web.server import listen, serving, url_of

COLLECTIONS = {
    "no-duplicates": "reviews",
    "retried-create": "orders",
    "webhook": "bookings",
    "documents": "documents",
    "agent-writes": "tasks",
}


class Example:
    """One example as the project's config, and the practice site that it watches."""

    def __init__(self, project, name, site, api):
        self.project, self.site, self._api = project, site, api
        self._collection, self._bench = COLLECTIONS[name], Bench(project)
        self._config = yaml.safe_load((ROOT / f"probes/{name}.yaml").read_text())
        self._probe = probe = self._config["probes"][0]
        # It is paused so that a daemon only receives webhooks, and starts no run of its own.
        probe |= {"paused": True, "timeout": "60s"}
        probe["stale"] = {"poll": "50ms", "confirm": 2}
        for step in probe["steps"].values():
            if "delivered" in step:
                step["delivered"] |= {"within": "200ms", "hold": "200ms"}
        project.write(self._config)
        for prefix in (*COLLECTIONS.values(), "task_agent", "owner"):
            project.env[f"{prefix.upper()}_URL"] = str(api.base_url)
            project.env[f"{prefix.upper()}_TOKEN"] = TOKEN
        project.env |= {"OUTSIDER_TOKEN": OUTSIDER_TOKEN, "INBOX_TOKEN": INBOX_TOKEN}

    def give_up_early(self):
        """Shorten `watch`. A fault of the site lasts, so there is no point in waiting for it."""
        self._probe["stale"]["watch"] = "300ms"
        self.project.write(self._config)

    async def run(self):
        return await self._bench.run(self._probe["name"])

    async def objects(self):
        return (await self._api.get(self._collection)).json()["items"]

    async def assert_passes_and_is_proven(self):
        run = await self.run()
        assert run.outcome == "pass", run.summary
        assert all(window.proven for window in run.windows)
        selftest = self._bench.selftest(self._probe["name"])
        assert selftest.result == "proven", selftest.summary

    async def assert_nothing_is_left(self):
        assert await self.objects() == []
        # The command runs in a thread, because this event loop serves the site.
        assert await asyncio.to_thread(self.project.json, "cleanup") == []


@asynccontextmanager
async def example_on_site(project, name):
    site = Site(ttl=3600)
    with listen("127.0.0.1", 0) as listener:
        api = httpx.AsyncClient(
            base_url=f"{url_of(listener)}/api",
            headers={"Authorization": f"Bearer {TOKEN}"},
            trust_env=False,
            timeout=60,
        )
        async with serving(site.app, listener), api:
            yield Example(project, name, site, api)


async def assert_catches(example, faults):
    """Check a healthy run, and then one run with each of the faults, which map to their reasons."""
    await example.assert_passes_and_is_proven()
    assert await example.objects() == []
    example.give_up_early()
    for fault, reason in faults.items():
        example.site.faults.switch(fault, True)
        run = await example.run()
        assert run.reasons == [reason], (fault, run.summary)
        example.site.faults.switch(fault, False)
    await example.assert_nothing_is_left()


@pytest.mark.parametrize(
    ("name", "faults"),
    [
        ("retried-create", {"idempotency-race": "duplicated"}),
        (
            "documents",
            {"deleted-document-used": "stale_read", "document-leaked": "expectation_failed"},
        ),
        ("agent-writes", {"agent-writes-nothing": "write_lost"}),
    ],
    ids=["retried-create", "documents", "agent-writes"],
)
async def test_an_example_passes_catches_its_faults_and_leaves_nothing(project, name, faults):
    async with example_on_site(project, name) as example:
        await assert_catches(example, faults)


async def test_the_webhook_example_notices_a_lost_and_a_repeated_webhook(project):
    async with example_on_site(project, "webhook") as example:
        with project.serve() as daemon:
            example.site.bookings.send_webhooks_to(f"{daemon.url}/inbox/{INBOX_TOKEN}")
            faults = {"webhook-lost": "not_delivered", "webhook-doubled": "duplicated"}
            await assert_catches(example, faults)


async def test_the_duplicates_example_stops_at_five_copies_and_resumes_once_they_are_gone(project):
    async with example_on_site(project, "no-duplicates") as example:
        await example.assert_passes_and_is_proven()
        assert await example.objects() == []

        example.site.faults.switch("create-doubled", True)
        runs = [await example.run() for _ in range(6)]
        assert [run.reason for run in runs] == ["duplicated"] * 5 + ["cleanup_failed"]
        assert len(await example.objects()) == 5

        example.site.faults.switch("create-doubled", False)
        recovered = await example.run()
        assert recovered.outcome == "pass", recovered.summary
        await example.assert_nothing_is_left()
