"""The task queue. Nothing else knows Procrastinate.

A job only wakes a worker. Whether it may run, and whether it is alive, is its claim's to say.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from datetime import UTC, datetime
from typing import Any

import procrastinate
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job
from procrastinate.schema import SchemaManager
from psycopg import AsyncConnection, OperationalError
from sqlalchemy import Connection, column, delete, inspect, select, table

from watcher.store import claims
from watcher.store.claims import Claim
from watcher.store.database import Database, StoreError, clock
from watcher.store.postgres import Postgres
from watcher.store.tables import claims as claim_rows

_TASK = "watcher.run"
_JOBS = table("procrastinate_jobs", *map(column, ("id", "status", "queue_name", "args")))
_RUN = _JOBS.c.args.op("->>")("run")
_WAITING = _JOBS.c.status.cast(claim_rows.c.probe.type) == "todo"
_DEFERRING = procrastinate.App(connector=procrastinate.SyncPsycopgConnector()).job_manager

for _library in ("procrastinate", "psycopg"):  # the store says, once, when the database is away
    logging.getLogger(_library).setLevel(logging.CRITICAL)


def install(connection: Connection) -> None:
    if not inspect(connection).has_table(_JOBS.name):
        _driver(connection).execute(SchemaManager.get_schema())


def enqueue(connection: Connection, claim: Claim, *, wait: float = 0.0) -> None:
    """Add a claim and its job, which commit together or not at all."""
    claims.add(connection, claim)
    _defer(connection, claim, wait)


def _defer(connection: Connection, claim: Claim, wait: float = 0.0) -> None:
    about = {"probe": claim.probe, "slot": claim.slot, "config": claim.fingerprint}
    job = Job(
        queue=claim.queue,
        lock=None,
        queueing_lock=None,
        task_name=_TASK,
        scheduled_at=datetime.fromtimestamp(clock(connection) + wait, UTC) if wait else None,
        task_kwargs={**about, "run": claim.run_id},
    )
    try:
        _DEFERRING.defer_job(job, connection=_driver(connection))
    except ConnectorException as error:
        raise _trouble(error) from None


def _trouble(error: Exception) -> StoreError:
    return StoreError(f"the queue: {' '.join(str(error.__cause__ or error).split())}")


def _driver(connection: Connection) -> Any:
    return connection.connection.driver_connection


def tidy(connection: Connection, suspects: Collection[object]) -> set[object]:
    """Drop the jobs that have no claim, and replace those that were lost before they began.

    Either state is normal for an instant, so it acts on what its last call returned.
    """
    unclaimed = ~select(claim_rows).where(claim_rows.c.run_id == _RUN).exists()
    orphans = set(connection.scalars(select(_JOBS.c.id).where(unclaimed)))
    if dead := orphans.intersection(suspects):
        # To wait for a row here would hold up every writer.
        free = select(_JOBS.c.id).where(_JOBS.c.id.in_(dead)).with_for_update(skip_locked=True)
        connection.execute(delete(_JOBS).where(_JOBS.c.id.in_(free)))
    its_own = claim_rows.c.run_id == _RUN, claim_rows.c.queue == _JOBS.c.queue_name
    waiting = select(_JOBS.c.id).where(_WAITING, *its_own).exists()
    lost = claims.where(connection, claim_rows.c.worker.is_(None), ~waiting)
    for claim in lost:
        if claim.run_id in suspects:
            _defer(connection, claim)
    return {*orphans, *(claim.run_id for claim in lost)}


async def _without_transactions(connection: AsyncConnection[Any]) -> None:
    """With none to leave open, a worker that freezes keeps no job locked."""
    await connection.set_autocommit(True)


async def consume(
    database: Database,
    queues: Collection[str],
    concurrency: int,
    take: Callable[[str, str], Awaitable[None]],
) -> None:
    """Call `take` with the probe and run of each job. It ends when the database goes away."""
    assert isinstance(database, Postgres)
    connector = procrastinate.PsycopgConnector(
        kwargs=database.parameters,
        configure=_without_transactions,
        min_size=1,
        max_size=4,
        timeout=3,
    )
    app = procrastinate.App(connector=connector)

    @app.task(name=_TASK)
    async def _run(probe: str, run: str, **_: object) -> None:
        await take(probe, run)

    try:
        async with app.open_async():
            await app.run_worker_async(
                queues=list(queues),
                concurrency=concurrency,
                delete_jobs="always",
                install_signal_handlers=False,
                fetch_job_polling_interval=1,  # it can miss a notice that comes during a fetch
                shutdown_graceful_timeout=0.1,
            )
    except (ConnectorException, OperationalError) as error:  # the second, from opening its pool
        raise _trouble(error) from None
    finally:
        await asyncio.shield(connector.close_async())


def is_its_error(error: object) -> bool:
    """Whether it is an error that the queue's tasks leave unhandled when they cannot mark a job."""
    return isinstance(error, ConnectorException)
