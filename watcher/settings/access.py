"""The `access` block of the config: who may use the pages and the API, and in which role."""

import re
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from watcher.base.fields import Found, Mistakes, Settings, Verbatim, refuse
from watcher.settings.probe import Labels


class Role(StrEnum):
    METRICS = "metrics"
    """Scrapes /metrics, and sends Alertmanager's webhook."""
    PING = "ping"
    """Pings heartbeats by their names."""
    VIEWER = "viewer"
    """Reads the pages, the API and /metrics."""
    OPERATOR = "operator"
    """Reads like a viewer, and acts on probes and incidents."""
    ADMIN = "admin"
    """Does everything."""

    def includes(self, other: "Role") -> bool:
        return self in (other, Role.ADMIN) or (self, other) == (Role.OPERATOR, Role.VIEWER)


def _not_empty(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty; give it a value")
    return text.strip()


def _is_the_secret_itself(text: str) -> str:
    if re.fullmatch(r"\$[A-Z_][A-Z0-9_]*", text):
        raise ValueError("looks like the name of a variable; write it with braces, like ${NAME}")
    if text.lower().startswith("bearer "):
        raise ValueError("must be the token alone, without the word Bearer")
    return text


_Filled = Annotated[Verbatim, AfterValidator(_not_empty)]
_Secret = Annotated[_Filled, AfterValidator(_is_the_secret_itself)]
_HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
_AnyCaseRole = Annotated[Role, BeforeValidator(lambda value: str(value).strip().lower())]


class Grant(Settings):
    """A role, and for an operator the labels of the probes that they may act on."""

    role: _AnyCaseRole
    labels: Labels = Field(default_factory=dict, description="A probe must have all of these.")

    @model_validator(mode="after")
    def _only_operators_are_limited(self) -> Self:
        if "labels" in self.model_fields_set and not self.labels:
            raise Mistakes([(("labels",), "is empty; add a label, or remove it for all probes")])
        if self.labels and self.role is not Role.OPERATOR:
            advice = f"the role {self.role} would not be limited by them; remove them"
            raise Mistakes([(("labels",), f"labels limit only an operator, and {advice}")])
        return self


def _bare_role(value: Any) -> Any:
    return {"role": value} if isinstance(value, str) else value


class NamedToken(Grant):
    """A token for a program. What it does is recorded under its name."""

    name: _Filled
    token: _Secret


class SsoProxy(Settings):
    """The proxy that logs people in, and the headers in which it says who they are."""

    user_header: _HeaderName = "X-Forwarded-Email"
    groups_header: _HeaderName = "X-Forwarded-Groups"
    groups_separator: str = Field(",", min_length=1, description="authentik uses |.")
    secret: _Secret = Field(description="Shows that a request came through the proxy.")


class AccessSettings(Settings):
    """With this block, every request is refused unless an entry here allows it."""

    proxy: SsoProxy | None = None
    groups: dict[
        Verbatim, Annotated[Grant, BeforeValidator(_bare_role, json_schema_input_type=Role | Grant)]
    ] = Field(default_factory=dict)
    tokens: list[NamedToken] = Field(default_factory=list)

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        refuse([*self._group_mistakes(), *self._token_mistakes()])
        return self

    def _group_mistakes(self) -> Found:
        if self.groups and not self.proxy:
            yield ("groups",), "only an SSO proxy can say who is in a group; add `proxy`"
        if self.proxy and not self.groups:
            yield ("proxy",), "no one who logs in would have a role; add `groups: {sre: admin}`"
        for name in self.groups:
            if self.proxy and self.proxy.groups_separator in name:
                why = f"{self.proxy.groups_separator!r} separates the groups in the proxy's header"
                yield ("groups", name), f"can never match, because {why}"

    def _token_mistakes(self) -> Found:
        names, secrets = set(), {self.proxy.secret} if self.proxy else set()
        for index, entry in enumerate(self.tokens):
            if entry.name in names:
                yield ("tokens", index, "name"), "another token has this name; rename one of them"
            if entry.token in secrets:
                advice = "give each its own value"
                yield ("tokens", index, "token"), f"is also another token, or the secret; {advice}"
            names.add(entry.name)
            secrets.add(entry.token)
