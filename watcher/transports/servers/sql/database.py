"""`Database`: one statement in one transaction, whichever driver carries it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, ClassVar

from pydantic import JsonValue

from watcher.base.templates import as_text
from watcher.base.text import counted
from watcher.model.evidence import Reply
from watcher.model.reasons import Reason
from watcher.transports.failures import Stopped, translate
from watcher.transports.http.connection import Tls
from watcher.transports.servers.base import COUNT, INSERTED, as_json, refusal
from watcher.transports.servers.line import Line
from watcher.transports.servers.sql.statement import Statement, parsed


class Database(ABC):
    errors: ClassVar[tuple[type[Exception], ...]]
    """Those that its driver raises."""
    lock: ClassVar[str] = ""
    """What a read needs, for its rows to be those of the write that follows it."""
    connection: Any
    cursor: Any

    def __init__(self, line: Line, statement: Statement, own_words: Collection[str]) -> None:
        self.line, self.statement, self.own_words = line, statement, own_words

    @abstractmethod
    def connect(self, url: str, tls: Tls | None) -> None:
        """Set `connection` and `cursor`, and let the line close and cut them."""

    @abstractmethod
    def begin(self) -> None:
        """A transaction that the server limits in time, read-only unless the statement writes."""

    @abstractmethod
    def execute(self, statement: Statement, values: list[Any]) -> Iterable[Sequence[Any]]:
        """The rows. Those of a read are fetched as they are taken."""

    @abstractmethod
    def explain(self, error: Any) -> tuple[Reason | None, str]:
        """The reason for an error, None if it is the connection's, and the server's words."""

    def changed(self) -> int:
        return int(self.cursor.rowcount)

    def run(self, url: str, tls: Tls | None, given: Mapping[str, JsonValue], most: int) -> Reply:
        line, writes = self.line, not self.statement.only_reads
        try:
            self.connect(url, tls)
            self.begin()
        except self.errors as error:
            raise self._turned_away(error) from None
        try:
            line.sending(uncommitted=writes)
            if self.own_words and self._meets_others(given, most):
                why = "it names a row that lacks the marker, which may be someone else's"
                return refusal(Reason.PROBE_ERROR, f"the write is held back: {why}")
            rows = self._rows(self.statement, given)
            return self._write(list(rows), most) if writes else self._read(rows, most)
        except (UnicodeEncodeError, OverflowError) as error:
            return refusal(Reason.PROBE_ERROR, f"a value cannot be sent: {error}")
        except self.errors as error:
            reason, said = self.explain(error)
            if reason is None:
                raise Stopped.by(translate(error, line.phase, line.peer)) from None
            if reason is Reason.READ_ONLY and not writes:
                reason, said = Reason.BAD_STATEMENT, f"a read may not write: {said}"
            undone = line.is_undone or not writes or reason is Reason.BAD_STATEMENT
            return refusal(reason, said, harmless=undone)

    def _rows(
        self, statement: Statement, given: Mapping[str, JsonValue]
    ) -> Iterable[Sequence[Any]]:
        values = (given[name] for name in statement.parameters)
        bound = [as_text(each) if isinstance(each, dict | list) else each for each in values]
        return self.execute(statement, bound)

    def _meets_others(self, given: Mapping[str, JsonValue], most: int) -> bool:
        """In the write's own transaction: an id can change hands, and a condition can be wrong."""
        if (rows := self.statement.rows) is None:
            return True
        limit = "" if self.statement.has_a_limit else f" limit {most + 1}"
        found = list(self._rows(parsed(f"select * from {rows}{limit}{self.lock}"), given))
        texts = (str(_plain(tuple(row))).lower() for row in found)
        return not all(any(word in text for word in self.own_words) for text in texts)

    def _turned_away(self, error: Exception) -> Stopped:
        (reason, said), line = self.explain(error), self.line
        said = " ".join(said.split())
        if reason is None:
            return Stopped.by(translate(error, line.phase, line.peer))
        if reason is Reason.AUTH_REJECTED:
            return Stopped(reason, f"{line.peer} refused the login: {said}")
        reason = Reason.CONNECT_FAILED if reason is Reason.BAD_STATEMENT else reason
        return Stopped(reason, f"could not connect to {line.peer}: {said}")

    def _read(self, rows: Iterable[Sequence[Any]], most: int) -> Reply:
        body, count = self._encoded(rows, most)
        return Reply(headers=((COUNT, str(count)),), body=body)

    def _write(self, rows: list[Sequence[Any]], most: int) -> Reply:
        if not 0 <= (count := self.changed()) <= most:
            seen = f"it touched {counted(count, 'row')}, more than max_rows ({most:,})"
            return refusal(Reason.PROBE_ERROR, f"{seen}, and was rolled back")
        headers = [(COUNT, str(count))]
        if count and not self.statement.overwrites:
            headers.append((INSERTED, str(count)))
            if last := getattr(self.cursor, "lastrowid", None):
                headers.append(("last-insert-id", str(last)))
        body, _ = self._encoded(rows, most)
        self.line.sending()
        self.connection.commit()
        return Reply(headers=tuple(headers), body=body)

    def _encoded(self, rows: Iterable[Sequence[Any]], most: int) -> tuple[bytes, int]:
        """As a JSON list of objects, and how many there are."""
        parts: list[bytes] = []
        size, columns = 0, None
        for row in rows:
            if len(parts) == most:
                message = f"there are more than {counted(most, 'row')}; narrow it or raise max_rows"
                raise Stopped(Reason.TOO_LARGE, message)
            columns = columns or self._columns()
            parts.append(as_json(dict(zip(columns, map(_plain, row), strict=True))))
            if (size := size + len(parts[-1]) + 2) > self.line.max_body:
                raise self.line.too_large()
        return b"[%b]" % b", ".join(parts), len(parts)

    def _columns(self) -> list[str]:
        names = [str(each[0]) for each in self.cursor.description]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise Stopped(
                Reason.BAD_STATEMENT, f"two columns are named {twice}; rename one with AS"
            )
        return names


def _plain(value: Any) -> Any:
    """As JSON has it. A number that it would change stays text."""
    if value is None or isinstance(value, str | int | dict):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, Decimal) and value.is_finite() and value.adjusted() < 1000:
        if value == int(value):
            return int(value)
        return float(value) if Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if isinstance(value, date | time) else str(value)
