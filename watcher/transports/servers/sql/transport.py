"""The SQL transport: a step with `sql`, which is one statement in a transaction of its own."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from importlib import import_module

from pydantic import JsonValue

from watcher.base.fields import Location, suggest
from watcher.base.templates import as_text, names_in, render_json
from watcher.model.evidence import Reply, Request
from watcher.transports.base import Keys, Verb
from watcher.transports.servers.base import COUNT, ServerTransport, as_json, lacks, place_of
from watcher.transports.servers.line import Line, ask
from watcher.transports.servers.sql.database import Database
from watcher.transports.servers.sql.settings import ROWS_READ, ROWS_WRITTEN, SqlStep, SqlTarget
from watcher.transports.servers.sql.statement import Statement, parsed
from watcher.transports.session import Draft, Session

_DRIVERS = {"postgresql": "psycopg", "mysql": "pymysql", "sqlite": "sqlite3"}
_VERBS = {"create": ("insert",), "update": ("update",), "delete": ("delete", "update")}
"""What each write of a cycle may be."""


def _of(step: SqlStep) -> Statement:
    return parsed(step.sql or "")


class SqlTransport(ServerTransport[SqlStep, SqlTarget]):
    key, step, target = "sql", SqlStep, SqlTarget
    not_found = Reply(headers=((COUNT, "0"),), body=b"[]")
    guards_writes = True

    def is_safe(self, step: SqlStep) -> bool:
        return _of(step).only_reads

    def mistakes(self, step: SqlStep) -> Iterable[tuple[Location, str]]:
        used, given = _of(step).parameters, step.params or {}
        for name in dict.fromkeys(name for name in used if name not in given):
            hint = suggest(name, given) if given else "add it to `params`"
            yield ("sql",), f":{name} has no value; {hint}"
        for name in (name for name in given if name not in used):
            yield ("params", name), f"is not in the statement; write :{name} there, without quotes"

    def target_mistakes(
        self, step: SqlStep, target: SqlTarget, links: Collection[str]
    ) -> Iterable[str]:
        yield from super().target_mistakes(step, target, links)
        if target.sql:
            yield from lacks(_DRIVERS[target.sql.partition(":")[0]], "sql")

    def write_mistakes(self, step: SqlStep, name: str) -> Iterable[str]:
        statement = _of(step)
        if statement.verb not in _VERBS[name]:
            yield f"begins with {statement.verb.upper()}; use {' or '.join(_VERBS[name]).upper()}"
        elif name != "create" and not any(self.url_names(step)):
            advice = "have its WHERE use a parameter that holds {{ marker }}, or a captured id"
            yield f"could touch someone else's rows; {advice}"
        elif name != "create" and not statement.rows:
            yield "names several tables, so its rows cannot be read first; use a subquery in WHERE"
        elif name == "create" and statement.overwrites:
            yield "could overwrite someone else's row; use a plain INSERT"

    def verb(self, step: SqlStep) -> Verb:
        statement = _of(step)
        if statement.only_reads:
            return Verb.FETCH if statement.selects_all else Verb.OTHER
        return Verb.REMOVE if statement.verb == "delete" else Verb.CHANGE

    def path(self, step: SqlStep) -> str:
        """The rows that it names. Like a path and unlike a query, a condition is never ignored."""
        statement, given = _of(step), step.params or {}
        values = " ".join(as_text(given[name]) for name in statement.selecting)
        return values and f"{statement.rows or step.sql} {values}"

    def url_names(self, step: SqlStep) -> Iterable[str]:
        return names_in([(step.params or {})[name] for name in _of(step).selecting])

    def read_at(self, step: SqlStep, folder: str | None = None) -> Keys | None:
        statement = _of(step)
        if folder is not None or not statement.rows:
            return None
        params = {name: (step.params or {})[name] for name in statement.selecting}
        return {"target": step.target, "sql": f"select * from {statement.rows}", "params": params}

    async def perform(self, step: SqlStep, draft: Draft, session: Session[SqlTarget]) -> None:
        assert session.target.sql
        statement, given = _of(step), render_json(step.params or {}, draft.values)
        body = as_json({"sql": step.sql, "params": given} if given else {"sql": step.sql})
        request = Request(statement.verb.upper(), place_of(session.target.sql), body=body)
        most = step.max_rows or (ROWS_READ if statement.only_reads else ROWS_WRITTEN)
        aimed = not statement.only_reads and any(self.url_names(step))
        own = frozenset(draft.own_words if aimed else ())
        work = partial(_run, session.target, statement, given, most, own)
        await ask(work, request, draft, session)


def _run(
    target: SqlTarget,
    statement: Statement,
    given: Mapping[str, JsonValue],
    most: int,
    own_words: Collection[str],
    line: Line,
) -> Reply:
    assert target.sql
    # Only now, and in its thread: a driver is an extra, and slow to import.
    module = import_module(f"{__package__}.{target.sql.partition(':')[0]}")
    database: Database = module.DATABASE(line, statement, own_words)
    return database.run(target.sql, target.own_tls, given, most)


SQL = SqlTransport()
