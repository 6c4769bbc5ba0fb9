"""The task that keeps a record of how the promises are covered."""

import asyncio

from watcher.reports.snapshot import Snapshot
from watcher.store import coverage_log
from watcher.store.async_store import AsyncStore
from watcher.store.coverage_log import LoggedCoverage

LOG_EVERY = 300.0


async def log_coverage(store: AsyncStore, snapshot: Snapshot) -> None:
    """A daemon that has just started is skipped, since no probe has run and nothing has scraped."""
    if snapshot.now - snapshot.started_at < LOG_EVERY / 2 or not snapshot.config.shared.promises:
        return
    hide, coverage = (
        snapshot.config.redactor.text,
        await asyncio.to_thread(lambda: snapshot.coverage),
    )
    present = {
        each.promise.name: LoggedCoverage(each.state.value, hide(each.why)) for each in coverage
    }
    await store.write(lambda connection: coverage_log.note(connection, present, snapshot.now))
