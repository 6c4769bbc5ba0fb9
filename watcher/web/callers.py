"""Who sent a request, and what they may do."""

import base64
import hmac
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request

from watcher.base.text import clip
from watcher.config.loaded import Config
from watcher.monitoring.people import LONGEST_NAME, UNNAMED, Actor, valid_name
from watcher.settings.access import AccessSettings, Grant, Role, SsoProxy
from watcher.settings.label_filter import EVERY_PROBE, LabelFilter

NAME_COOKIE = "watcher_name"
COOKIE_SECONDS = 400 * 86400
"""Browsers keep no cookie for longer than this."""
_NAME_HEADER = "x-watcher-name"
_SECRET_HEADER = "x-watcher-proxy-secret"
_ADMIN_TOKEN = "WATCHER_TOKEN"


@dataclass(frozen=True)
class Caller:
    """The sender of a request, as far as its credentials show."""

    identity: Actor
    roles: frozenset[Role]
    limit: LabelFilter = EVERY_PROBE
    """The probes that an operator may act on."""

    @classmethod
    def granted(cls, identity: Actor, grants: Iterable[Grant]) -> "Caller":
        grants = list(grants)
        acting = [grant.labels for grant in grants if grant.role.includes(Role.OPERATOR)]
        return cls(identity, frozenset(grant.role for grant in grants), LabelFilter.of(*acting))

    @property
    def is_logged_in(self) -> bool:
        """Whether the SSO proxy has named a person."""
        return self.identity.verified and self.identity.token is None

    def has(self, role: Role) -> bool:
        return any(own.includes(role) for own in self.roles)

    def may_act_on(self, config: Config, probe: str | None, promise: str | None = None) -> bool:
        """Return whether they may act on something that is about this probe, promise or both."""
        return self.has(Role.OPERATOR) and config.is_within(self.limit, probe, promise)


ANYONE = Caller(UNNAMED, frozenset([Role.ADMIN]))
"""The caller of a watcher that asks for no credentials."""


def identify(
    headers: Headers, settings: AccessSettings | None, admin_token: str | None
) -> Caller | None:
    """Return the caller that a request's credentials prove, or None if they prove no one."""
    offered, login = _credentials(headers)
    if settings and (proxy := settings.proxy):
        in_header = headers.get(_SECRET_HEADER, "").encode("latin-1")
        # A proxy may put a user's id before the password, and such an id can hold colons itself.
        ending = f":{proxy.secret}"
        as_password = _is_same(login[-len(ending.encode()) :], ending)
        is_from_proxy = as_password or _is_same(in_header, proxy.secret)
        if is_from_proxy and (user := _user_of(headers, proxy)):
            groups = _groups_of(headers, proxy) & settings.groups.keys()
            return Caller.granted(Actor(user, verified=True), (settings.groups[g] for g in groups))
        if _is_same(offered, proxy.secret):
            return None  # even if WATCHER_TOKEN has the same value
    for entry in settings.tokens if settings else ():
        if _is_same(offered, entry.token):
            return Caller.granted(Actor(entry.name, verified=True, token=entry.name), [entry])
    if admin_token and _is_same(offered, admin_token):
        return Caller(Actor(_ADMIN_TOKEN, verified=True, token=_ADMIN_TOKEN), ANYONE.roles)
    return None


def _is_same(offered: bytes, secret: str) -> bool:
    return hmac.compare_digest(offered, secret.encode())


def _credentials(headers: Headers) -> tuple[bytes, bytes]:
    """Return a request's bearer token or password, and its whole basic-auth `user:password`."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    offered = value.strip().encode("latin-1")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            login = base64.b64decode(offered)
            return login.partition(b":")[2], login
    return offered if scheme.lower() == "bearer" else b"", b""


def _texts(headers: Headers, name: str) -> list[str]:
    return [value.encode("latin-1").decode(errors="replace") for value in headers.getlist(name)]


def _user_of(headers: Headers, proxy: SsoProxy) -> str | None:
    """With two such headers, the proxy may have passed on one that the client made up."""
    users = _texts(headers, proxy.user_header)
    return clip(users[0].strip(), 3 * LONGEST_NAME) if len(users) == 1 else None


def _groups_of(headers: Headers, proxy: SsoProxy) -> set[str]:
    lines = _texts(headers, proxy.groups_header)
    return {group.strip() for line in lines for group in line.split(proxy.groups_separator)}


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


def actor_of(request: Request) -> Actor:
    """Return whom to name for this request's action. Without SSO, a caller may give a name."""
    caller = caller_of(request)
    if caller.is_logged_in or not (name := given_name(request)):
        return caller.identity
    hide = request.app.state.backend.config.redactor.text
    return Actor(hide(name), token=caller.identity.token)


def given_name(request: Request) -> str | None:
    """Return the name in the request's header or cookie. A cookie that is not valid is ignored."""
    for text in _texts(request.headers, _NAME_HEADER):
        try:
            return valid_name(text)
        except ValueError as error:
            raise HTTPException(400, f"X-Watcher-Name: {error}") from None
    with suppress(ValueError):
        return valid_name(unquote(request.cookies.get(NAME_COOKIE, "")))
    return None


def require_rights_over(request: Request, probe: str | None, promise: str | None = None) -> None:
    """Answer 403 unless the caller may act on something that is about this probe or promise."""
    caller, config = caller_of(request), request.app.state.backend.config
    if not caller.may_act_on(config, probe, promise):
        own = f"you may act only on probes with the labels {caller.limit}"
        other = "this names no probe"
        if promise and not caller.may_act_on(config, None, promise):
            other = f"the promise {promise} does not rest on those probes alone"
        elif probe:
            other = f"{probe} is not one of them"
        raise HTTPException(403, f"{own}, and {other}")
