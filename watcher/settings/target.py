"""A target: where requests go, and how they are authorised and carried."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from watcher.base.fields import (
    ConfigPath,
    Location,
    OneOrMore,
    Settings,
    Size,
    Verbatim,
    refuse,
    suggest,
)
from watcher.base.redaction import Redactor, is_credential_header
from watcher.base.templates import names_in
from watcher.settings.step import URLS_REMEMBERED, HeaderMap, Step, Url, check_header_value

Origin = tuple[str, str | None, int]


@lru_cache(maxsize=URLS_REMEMBERED)
def origin(url: str) -> Origin:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _filled(value: str) -> str:
    if not value:
        raise ValueError("is empty; give it a value, or set the variable that it names")
    return value


Credential = Annotated[Verbatim, AfterValidator(check_header_value), AfterValidator(_filled)]
Password = Annotated[Verbatim, AfterValidator(lambda text: text.rstrip("\r\n"))]


class Basic(Settings):
    username: Password
    password: Password


class OAuth2(Settings):
    """The client-credentials grant."""

    token_url: Url
    client_id: Credential
    client_secret: Credential
    scope: OneOrMore[Verbatim] = Field(default_factory=list)
    audience: Verbatim | None = None
    client_auth: Literal["basic", "body"] = Field(
        "basic", description="How the client's id and secret are sent."
    )


class Auth(Settings):
    """Exactly one way to authorise requests."""

    bearer: Credential | None = None
    basic: Basic | None = None
    oauth2: OAuth2 | None = None
    login: Step | None = Field(None, description="Its captures may be used in `headers`.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(way is not None for way in (self.bearer, self.basic, self.oauth2, self.login)) != 1:
            raise ValueError("give exactly one of bearer, basic, oauth2 and login")
        return self


class Tls(Settings):
    ca: ConfigPath | None = Field(None, description="Trust this CA instead of the system's.")
    cert: ConfigPath | None = None
    key: ConfigPath | None = None
    verify: bool = True

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.key and not self.cert:
            raise ValueError("a key needs its certificate; add `cert`")
        return self


class Mcp(Settings):
    """An MCP server: at a URL, or started for each run."""

    url: Url | None = None
    command: list[Verbatim] = Field(default_factory=list, description="No shell reads it.")
    env: dict[str, Verbatim] = Field(default_factory=dict)
    cwd: ConfigPath | None = Field(None, description="Default: the config file's folder.")

    @model_validator(mode="before")
    @classmethod
    def _beside_the_config(cls, data: Any) -> Any:
        return {"cwd": "."} | data if isinstance(data, dict) and "command" in data else data

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.url) == bool(self.command) or (self.url and (self.env or self.cwd)):
            raise ValueError("give either `url`, or `command` with its `env` and `cwd`")
        return self


class Target(Settings):
    """A system that probes talk to. Its credentials go to the origin of its own URLs only."""

    base_url: Url | None = None
    mcp: Mcp | None = None
    auth: Auth | None = None
    headers: HeaderMap = Field(default_factory=dict)
    tls: Tls = Tls()
    proxy: Url | None = None
    follow_redirects: bool = True
    reuse_connections: bool = False
    max_body: Size = 10_000_000

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        refuse(self._mistakes())
        return self

    def _mistakes(self) -> Iterator[tuple[Location, str]]:
        if not self.homes and (self.auth or self.headers or self.tls.cert):
            yield (), "credentials and headers go to the target's own origin only; add `base_url`"
        login = self.auth.login if self.auth else None
        known = login.capture if login else {}
        for name in names_in(self.headers):
            if name not in known:
                hint = suggest(name, known) if known else "add `auth: {login: …}` to capture it"
                yield ("headers",), f"{{{{ {name} }}}} is not captured by a login; {hint}"
        for key, unfilled in (("base_url", self.base_url), ("proxy", self.proxy)):
            for name in names_in(unfilled):
                yield (key,), f"{{{{ {name} }}}} has no value here; use ${{NAME}} for a variable"
        if login and (login.names() or login.target or login.paginate or login.url is None):
            yield (
                ("auth", "login"),
                "a login is one request, and comes first; "
                "give it a url, and remove {{ names }}, target and paginate",
            )

    def anonymous(self, redactor: Redactor) -> "Target":
        """The same system, as someone without credentials reaches it."""
        headers = {
            name: value
            for name, value in self.headers.items()
            if not (is_credential_header(name) or any(names_in(value)))
            and redactor.text(value) == value
        }
        changed = {
            "auth": None,
            "headers": headers,
            "base_url": self.base_url and re.sub(r"//[^/]*@", "//", self.base_url, count=1),
            "tls": self.tls.model_copy(update={"cert": None, "key": None}),
        }
        return self.model_copy(update=changed)

    def owns(self, url: str) -> bool:
        return any(origin(url) == origin(home) for home in self.homes)

    @property
    def homes(self) -> list[str]:
        return [url for url in (self.base_url, self.mcp and self.mcp.url) if url]


NO_TARGET = Target()
