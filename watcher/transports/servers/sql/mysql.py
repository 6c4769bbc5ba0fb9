"""MySQL and MariaDB, through PyMySQL."""

import math
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote, unquote_to_bytes, urlsplit

import pymysql
from pymysql.constants import CLIENT
from pymysql.cursors import SSCursor

from watcher.model.reasons import Reason
from watcher.transports.failures import Stopped
from watcher.transports.http.connection import Tls
from watcher.transports.http.tls import context_for
from watcher.transports.servers.sql.database import Database
from watcher.transports.servers.sql.statement import Statement

_DENIED = (1044, 1045, 1130, 1142, 1143, 1227, 1698, 1820, 1862, 3118, 3159, 4151)
_IN_TROUBLE = (1021, 1030, 1037, 1040, 1041, 1047, 1114, 1129, 1180, 1194, 1203, 1213, 1226)
_BY_NUMBER: dict[int, Reason | None] = {
    **dict.fromkeys(_DENIED, Reason.AUTH_REJECTED),
    **dict.fromkeys((1036, 1290, 1792, 1836), Reason.READ_ONLY),
    **dict.fromkeys((1205, 1969, 3024), Reason.TIMEOUT),
    **dict.fromkeys((0, 1053, 1927, 2003, 2006, 2013, 2014, 2055, 4031), None),
    **dict.fromkeys((*_IN_TROUBLE, 1317), Reason.SERVER_ERROR),
    2026: Reason.TLS_FAILED,
}
_WITHOUT_UNDO = """
    select table_name, engine from information_schema.tables join information_schema.engines
    using (engine) where transactions <> 'YES' and table_type = 'BASE TABLE'
    and (table_schema = database() or lower(table_schema) in %(names)s)
    and lower(table_name) in %(names)s
"""


class Mysql(Database):
    errors, lock = (pymysql.Error,), " for update"

    def connect(self, url: str, tls: Tls | None) -> None:
        parts = urlsplit(url)
        options = dict(parse_qsl(parts.query))
        mode = options.get("ssl-mode", "preferred").lower()
        context = context_for(tls or Tls(verify=mode.startswith("verify")), identify=True)
        required = bool(tls) or mode not in ("preferred", "disabled")
        self.connection = connection = pymysql.Connection(
            host=parts.hostname,
            user=unquote(parts.username or "") or None,
            password=unquote_to_bytes(parts.password or ""),
            database=unquote(parts.path.strip("/")) or None,
            client_flag=CLIENT.FOUND_ROWS,  # or a row that already has the value is not counted
            autocommit=None,
            ssl=context if required else None,
            ssl_disabled=not required,
            defer_connect=True,
        )
        if mode == "preferred":  # its own way makes a context each time, which takes 30 ms
            connection.ssl, connection.ctx = True, context  # type: ignore[attr-defined]
        address = options.get("unix_socket") or (parts.hostname or "", parts.port or 3306)
        connection.connect(self.line.connect(address))
        self.line.held.callback(self._close)
        self.cursor = (
            connection.cursor(SSCursor) if self.statement.only_reads else connection.cursor()
        )

    def _close(self) -> None:
        """PyMySQL would read the rest of a reply that was given up."""
        if result := self.connection._result:
            result.unbuffered_active = False
        self.connection.close()

    def begin(self) -> None:
        seconds, cursor = math.ceil(self.line.timeout), self.cursor
        limit = f"max_execution_time = {seconds * 1000}"
        if "mariadb" in self.connection.get_server_info().lower():
            limit = f"max_statement_time = {seconds}"
        waits = ("innodb_lock_wait_timeout", "lock_wait_timeout", "wait_timeout")
        cursor.execute(f"set {limit}, {', '.join(f'{each} = {seconds}' for each in waits)}")
        if self.statement.only_reads:
            cursor.execute("start transaction read only")
            return
        cursor.execute(_WITHOUT_UNDO, {"names": sorted(self.statement.names)})
        for table, engine in cursor.fetchall():
            message = f"the write was not sent: {table} is a {engine} table, which cannot roll back"
            raise Stopped(Reason.PROBE_ERROR, message)
        cursor.execute("start transaction")

    def execute(self, statement: Statement, values: list[Any]) -> Iterable[Sequence[Any]]:
        self.cursor.execute(statement.with_placeholders(lambda _: "%s", escape=True), values)
        return iter(self.cursor.fetchone, None)

    def explain(self, error: pymysql.Error) -> tuple[Reason | None, str]:
        number = error.args[0] if error.args and isinstance(error.args[0], int) else 0
        return _BY_NUMBER.get(number, Reason.BAD_STATEMENT), str(error.args[-1:] and error.args[-1])


DATABASE = Mysql
