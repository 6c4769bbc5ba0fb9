"""A step and a target as users write them: the keys of all transports, in one flat mapping."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Self, cast

from pydantic import model_validator

from watcher.base.fields import Location, Settings, refuse
from watcher.base.templates import interned, names_in
from watcher.model.evidence import Reply, Visit
from watcher.settings.step import BaseStep
from watcher.settings.target import BaseTarget
from watcher.transports.base import Keys, Transport, Verb
from watcher.transports.http.auth.table import Auth
from watcher.transports.inbox import INBOX, InboxTarget
from watcher.transports.mcp.settings import McpTarget
from watcher.transports.meaning import Meaning
from watcher.transports.session import Draft, Session
from watcher.transports.table import TRANSPORTS


def _joined(models: Iterable[type[Settings]]) -> type[Settings]:
    """One model with the keys of all."""
    models = list(dict.fromkeys(models))
    extended = {base for model in models for base in model.__mro__[1:]}
    return type("_Joined", tuple(each for each in models if each not in extended), {})


if TYPE_CHECKING:
    # Only a step's transport may read its keys. Some kinds speak HTTP or MCP without a step.
    _StepKeys = BaseStep
    _TargetKeys = McpTarget
else:
    _StepKeys = _joined(each.step for each in TRANSPORTS)
    _TargetKeys = _joined(each.target for each in TRANSPORTS)

_OWN_KEYS = {t: frozenset(t.step.model_fields.keys() - BaseStep.model_fields) for t in TRANSPORTS}


@cache
def _foreign_keys(transport: Transport[Any, Any]) -> set[str]:
    """Those that its steps may not have. Another transport's `key` may be there as null."""
    keys = {"read_only", "paginate"}.union(*_OWN_KEYS.values()) - {t.key for t in TRANSPORTS}
    if transport.target.anonymous is BaseTarget.anonymous:  # it would keep its credentials
        keys.add("auth")
    return keys.difference(_OWN_KEYS[transport], transport.options)


class Step(_StepKeys):
    """An HTTP request, a browser's visit, an MCP call, SQL, a Redis command or a program."""

    @model_validator(mode="after")
    def _is_of_one_transport(self) -> Self:
        refuse(self._key_mistakes())
        refuse(self.transport.mistakes(self))
        return self

    def _key_mistakes(self) -> Iterator[tuple[Location, str]]:
        first, *others = keys = [each.key for each in TRANSPORTS]
        given = [key for key in keys if getattr(self, key) is not None]
        if not given:
            others.remove(INBOX.key)  # no one writes it, as it follows from `delivered`
            yield (first,), f"is missing; add it, or one of {', '.join(others)}"
        elif len(given) > 1:
            yield (given[1],), f"a step is one thing; keep one of {' and '.join(given)}"
        else:
            for key in sorted(self.model_fields_set & _foreign_keys(self.transport)):
                yield (key.rstrip("_"),), f"does not apply to a step with `{given[0]}`; remove it"

    @property
    def transport(self) -> Transport[Any, Any]:
        for each in TRANSPORTS:
            if getattr(self, each.key) is not None:
                break
        return each

    def mistakes_at(
        self, target: "Target | None", links: Collection[str]
    ) -> Iterable[tuple[Location, str]]:
        found = self.transport.target_mistakes(self, target or NO_TARGET, links)
        return (((self.transport.key,), why) for why in found)

    @property
    def is_safe(self) -> bool:
        return self.transport.is_safe(self)

    @property
    def is_spread(self) -> bool:
        return self.transport.is_spread(self)

    @property
    def path(self) -> str:
        return self.transport.path(self)

    @property
    def verb(self) -> Verb:
        return self.transport.verb(self)

    @property
    def request_keys(self) -> frozenset[str]:
        return _OWN_KEYS[self.transport].difference(self.transport.envelope) | {"auth", "paginate"}

    @property
    def content(self) -> Keys:
        """What it sends, less its envelope."""
        keys = _OWN_KEYS[self.transport].difference(self.transport.envelope)
        return self.model_dump(include=set(keys), exclude_defaults=True)

    @cached_property
    def url_names(self) -> frozenset[str]:
        """The names in its path and its query."""
        return interned(frozenset(self.transport.url_names(self)))

    @cached_property
    def content_names(self) -> frozenset[str]:
        """The names that say which object the request is about."""
        return interned(frozenset(names_in(self.content)))

    @property
    def envelope_names(self) -> Iterator[str]:
        return names_in([getattr(self, key) for key in self.transport.envelope])

    @cached_property
    def needs(self) -> frozenset[str]:
        """The names without which the request cannot be built."""
        return interned(self.content_names.union(self.envelope_names))

    def names(self) -> set[str]:
        """Every name that the step uses."""
        sources = [*self.capture.values(), *([self.paginate.next] if self.paginate else [])]
        return self.expect.names().union(self.needs, *(source.names() for source in sources))

    @cached_property
    def uses(self) -> frozenset[str]:
        """`names`, worked out once."""
        return interned(frozenset(self.names()))

    def meaning(self, reply: Reply | None) -> Meaning:
        return self.transport.meaning(reply) if reply else Meaning.UNKNOWN

    async def perform(self, draft: Draft, session: "Session[Target]") -> Visit:
        """Whatever goes wrong is in the result."""
        return await session.record(draft, self.transport.perform(self, draft, session))


Auth.model_rebuild()  # its `login` is a Step


class Target(_TargetKeys):
    """A system that probes talk to. Its credentials go to the origin of its own URLs only."""

    @property
    def inbox_token(self) -> str | None:
        return next(iter(INBOX.secrets(cast(InboxTarget, self))), None)

    def secrets(self) -> Iterator[str]:
        return (secret for each in TRANSPORTS for secret in each.secrets(self))


NO_TARGET = Target()
