"""Making a cycle's requests go wrong, and looking at the debts that follow."""

import json
import sqlite3
from contextlib import closing

from sqlalchemy import select

from tests.support.cms import cycle
from tests.support.servers import Answer
from watcher.store import tables
from watcher.store.connect import connect


def on(cms, method, reply, *, carried_out):
    def twist(seen, answer):
        if seen.method != method:
            return answer()
        if carried_out:
            answer()
        return reply

    cms.twist = twist


def heal(cms):
    cms.twist = lambda seen, answer: answer()
    cms.server.requests.clear()


def count(cms, method):
    return sum(seen.method == method for seen in cms.server.requests)


def writes(cms):
    return [line for line in cms.server.lines if not line.startswith("GET")]


async def leftovers(project):
    async with project.runner() as runner:
        return await runner.debts.leftovers()


async def sweep(project):
    config = project.load()
    async with project.runner() as runner:
        return [await runner.sweep(config, debt) for debt in await runner.debts.leftovers()]


async def leave_one(project, cms, probe=None):
    on(cms, "DELETE", Answer(500), carried_out=False)
    run = await project.run(probe or cycle(), targets=cms.targets)
    assert run.reasons == ["server_error", "cleanup_failed"]
    heal(cms)


def listed_markers(project):
    """Return the debts that are not settled, whether or not a process holds them."""
    unsettled = select(tables.debts.c.marker).where(tables.debts.c.revisit.is_(None))
    with closing(connect(str(project.db))) as database, database.reading() as connection:
        return connection.scalars(unsettled).all()


def stored_revisits(project):
    with closing(sqlite3.connect(project.db, timeout=30)) as connection:
        return connection.execute("SELECT revisit, revisit_age FROM debts").fetchall()


def let_time_pass(project, seconds):
    """Move every time in the stored debts into the past."""
    with closing(sqlite3.connect(project.db, timeout=30)) as connection, connection:
        for marker, stored in connection.execute("SELECT marker, debt FROM debts").fetchall():
            debt = json.loads(stored)
            for holder in (debt, debt["revisit"] or {}, *debt["objects"].values()):
                times = holder.keys() & {"created_at", "due_at", "gone_at"}
                holder |= {key: holder[key] - seconds for key in times if holder[key]}
            change = "UPDATE debts SET debt = ?, revisit_at = revisit_at - ? WHERE marker = ?"
            connection.execute(change, (json.dumps(debt), seconds, marker))


def let_a_day_pass(project):
    let_time_pass(project, 86400)
