"""Sending one SQL statement as a cycle would, to a table that has a row of the cycle's own."""

import asyncio
import uuid
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from tests.support.databases import BY_ID, MARKED, STEPS
from watcher.transports.clock import RunClock
from watcher.transports.servers.sql.transport import SQL
from watcher.transports.session import Draft, Network, Session
from watcher.transports.settings import Step, Target

MARKER, REVISION = "watcherabcdefghjkmnpq", "revabcdefghjkmnpq"
OURS = (3, MARKER)
DELETE_BY_ID = "delete from articles where id = :id"
DELETE_BY_MARKER = "delete from articles where title = :title"
UPDATE_BY_MARKER = "update articles set title = 'changed' where title = :title"


def send(url, sql, *, max_body="10MB", **step):
    """Send one statement as a cycle would, and return the visit. Its own row has the id 3."""
    known = BY_ID | MARKED
    params = {name: value for name, value in known.items() if f":{name}" in sql}
    draft = Draft("step", {"id": 3, "marker": MARKER}, own_words={MARKER, REVISION})

    async def visit():
        network, target = Network(), Target(sql=url, max_body=max_body)
        with closing(network.stalls):
            clock = RunClock(network.stalls)
            session = Session(network=network, target=target, clock=clock, timeout=20)
            work = SQL.perform(Step(sql=sql, params=params, **step), draft, session)
            return await session.record(draft, work)

    return asyncio.run(visit())


def count_of(visit):
    assert visit.failure is None, visit.failure
    assert not visit.reply.is_error, visit.reply.text
    return int(visit.reply.header("count"))


def reason_of(visit):
    return (visit.failure or visit.reply).reason


async def cycle(project, url, steps=STEPS, **more):
    probe = {"kind": "cycle", "target": "db", "steps": steps} | more
    probe["stale"] = {"poll": "20ms", "watch": "300ms"}
    return await project.run(probe, targets={"db": {"sql": url, "max_body": "100kB"}})


def add_our_row(articles):
    articles.query(f"insert into articles (id, title) values {OURS}")


def account_with(articles, *grants):
    """Make an account that has only these privileges, and return its URL."""
    name = f"user{uuid.uuid4().hex[:12]}"
    password = "password" if articles.sort == "postgresql" else "identified by"
    articles.query(f"create user {name} {password} 'its-own-word'")
    for grant in grants:
        articles.query(f"grant {grant} to {name}")
    return f"{articles.sort}://{name}:its-own-word@{articles.url.partition('@')[2]}"


def set_for_database(articles, setting):
    articles.query(f"alter database {urlsplit(articles.url).path[1:]} set {setting}")


@contextmanager
def holding(articles, *statements):
    """Run the statements in a transaction of an application, which commits when the block ends."""
    with closing(articles.connect()) as application:
        for statement in ("begin", *statements):
            application.cursor().execute(statement)
        yield
        application.cursor().execute("commit")
