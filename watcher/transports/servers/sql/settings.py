"""The keys of a step with `sql`, and of a target with `sql`."""

from pathlib import Path
from typing import Annotated
from urllib.parse import SplitResult, parse_qsl, quote, unquote

from pydantic import AfterValidator, Field, JsonValue, ValidationInfo

from watcher.base.fields import Verbatim, resolve_path
from watcher.base.templates import names_in
from watcher.settings.step import BaseStep
from watcher.transports.http.connection import HttpConnection
from watcher.transports.servers.base import split_url
from watcher.transports.servers.sql.statement import parsed

ROWS_READ, ROWS_WRITTEN = 10_000, 1
SSL_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")
"""MySQL's."""
_SCHEMES = {"postgresql": "postgresql", "postgres": "postgresql", "sqlite": "sqlite"}
_SCHEMES |= {"mysql": "mysql", "mariadb": "mysql"}
_LONGEST = 100_000


def _statement(text: str) -> str:
    if name := next(names_in(text), None):
        how = f'write :{name} there, and add params: {{{name}: "{{{{ {name} }}}}"}}'
        raise ValueError(f"a value is never put into a statement's text; {how}")
    if len(text) > _LONGEST:
        raise ValueError(f"is longer than the limit of {_LONGEST:,} characters; put it in a view")
    parsed(text)
    return text


def _url(url: str, info: ValidationInfo) -> str:
    parts = split_url(url, _SCHEMES, "postgresql://user:password@host/database")
    scheme = _SCHEMES[parts.scheme]
    if scheme == "sqlite":
        if parts.netloc or parts.query or parts.path in ("", "/", "/:memory:"):
            raise ValueError("must name a file; write sqlite:///relative.db or sqlite:////full.db")
        file = resolve_path(unquote(parts.path[1:]), (info.context or {}).get("folder", Path()))
        return f"sqlite:///{quote(str(file.absolute()))}"
    if scheme == "postgresql" and parts.netloc.count("@") > 1:
        raise ValueError("has an @ in its user or password; write it as %40")
    if scheme == "mysql":
        _check_mysql(parts)
    return f"{scheme}://{url.strip().partition('://')[2]}"


def _check_mysql(parts: SplitResult) -> None:
    options = dict(parse_qsl(parts.query))
    if unknown := options.keys() - {"charset", "ssl-mode", "unix_socket"}:
        raise ValueError(f"has the option {min(unknown)}; remove it, and say any of TLS in `tls`")
    if options.get("ssl-mode", "preferred").lower() not in SSL_MODES:
        raise ValueError(f"has an unknown ssl-mode; use one of {', '.join(SSL_MODES)}")
    if not (parts.hostname or "unix_socket" in options) or "," in (parts.hostname or ""):
        raise ValueError("must name one host; write it like mysql://user:password@host/database")


class SqlStep(BaseStep):
    sql: Annotated[str, AfterValidator(_statement)] | None = Field(
        None, description="One statement. `:name` stands for a value of `params`."
    )
    params: dict[str, JsonValue] | None = None
    max_rows: int | None = Field(
        None, ge=1, description=f"Default: {ROWS_WRITTEN} for a write, {ROWS_READ:,} for a read."
    )


class SqlTarget(HttpConnection):
    sql: Annotated[Verbatim, AfterValidator(_url)] | None = None

    @property
    def is_a_server(self) -> bool:
        return bool(self.sql) or super().is_a_server
