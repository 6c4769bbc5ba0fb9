"""The Redis transport: a step with `redis`, which is one command."""

import re
from collections.abc import Collection, Iterable
from functools import partial
from itertools import pairwise
from typing import Annotated
from urllib.parse import parse_qsl

from pydantic import AfterValidator, Field

from watcher.base.fields import Location, Text, Verbatim, words_like
from watcher.base.secret_shapes import is_secret_under
from watcher.base.templates import Unusable, Values, as_text, is_identifier, names_in, render
from watcher.model.evidence import Reply, Request
from watcher.settings.step import BaseStep
from watcher.transports.base import Verb
from watcher.transports.http.connection import HttpConnection
from watcher.transports.servers import redis_commands as commands
from watcher.transports.servers.base import (
    COUNT,
    ServerTransport,
    as_json,
    lacks,
    place_of,
    split_url,
)
from watcher.transports.servers.line import Line, ask
from watcher.transports.session import Draft, Session

_SCHEMES = {"redis": "redis", "rediss": "rediss", "valkey": "redis", "valkeys": "rediss"}


def _url(url: str) -> str:
    parts = split_url(url, [*_SCHEMES, "unix"], "redis://:password@host:6379/0")
    if unknown := dict(parse_qsl(parts.query)).keys() - {"db", "password", "username"}:
        raise ValueError(f"has the option {min(unknown)}; remove it, and say any of TLS in `tls`")
    database = dict(parse_qsl(parts.query)).get("db", "")
    if parts.scheme != "unix":
        database += parts.path.strip("/")
        if not parts.hostname or "," in parts.hostname:
            raise ValueError("must name one host; write it like redis://:password@host:6379/0")
    if not re.fullmatch(r"[0-9]{0,9}", database):
        raise ValueError("names a database that is no number; write it like redis://host:6379/0")
    return f"{_SCHEMES.get(parts.scheme, 'unix')}://{url.strip().partition('://')[2]}"


class RedisStep(BaseStep):
    redis: Annotated[list[Text], Field(min_length=1), words_like('[GET, "key"]')] | None = None


class RedisTarget(HttpConnection):
    redis: Annotated[Verbatim, AfterValidator(_url)] | None = None

    @property
    def is_a_server(self) -> bool:
        return bool(self.redis) or super().is_a_server


class RedisTransport(ServerTransport[RedisStep, RedisTarget]):
    key, step, target = "redis", RedisStep, RedisTarget
    not_found = Reply(headers=((COUNT, "0"),), body=b"null")
    is_filled_by_reads = True

    def is_safe(self, step: RedisStep) -> bool:
        return commands.only_reads(step.redis or [])

    def verb(self, step: RedisStep) -> Verb:
        return Verb.OTHER if self.is_safe(step) else Verb.CHANGE

    def mistakes(self, step: RedisStep) -> Iterable[tuple[Location, str]]:
        assert step.redis
        name = step.redis[0]
        if not re.fullmatch(r"[\w.-]+", name):
            yield ("redis", 0), 'is not the name of a command; write a list like [GET, "key"]'
        elif name.upper() in commands.OF_A_CONNECTION:
            yield ("redis", 0), f"{name} needs a connection that lasts, and each step has its own"

    def target_mistakes(
        self, step: RedisStep, target: RedisTarget, links: Collection[str]
    ) -> Iterable[str]:
        return [*super().target_mistakes(step, target, links), *lacks("redis", "redis")]

    def write_mistakes(self, step: RedisStep, name: str) -> Iterable[str]:
        assert step.redis
        if self.is_safe(step):
            yield f"changes nothing, since {step.redis[0]} is a read; use a command that writes"
            return
        if (touched := commands.touched_by(step.redis)) is None:
            advice = "use SET, DEL or the like, or a script that declares its keys"
            yield f"could touch anyone's keys, as far as is known of {step.redis[0]}; {advice}"
        for word in touched or ():
            if not any(names_in(word)):
                yield f"could touch someone else's {word!r}; put {{{{ marker }}}} in that name"

    async def perform(self, step: RedisStep, draft: Draft, session: Session[RedisTarget]) -> None:
        assert step.redis
        assert session.target.redis
        if not self.is_safe(step):
            _refuse_vague(commands.touched_by(step.redis) or [], draft.values)
        words = [render(word, draft.values) for word in step.redis]
        session.secrets.update(v for name, v in pairwise(words[2:]) if is_secret_under(name, v))
        request = Request(words[0].upper(), place_of(session.target.redis), body=as_json(words))
        await ask(partial(_send, words, session.target), request, draft, session)


def _refuse_vague(keys: list[str], values: Values) -> None:
    for name in names_in(keys):
        if name in values and not is_identifier(values[name]):
            raise Unusable(f"{name} is {as_text(values[name])!r}, which cannot name a key")


def _send(words: list[str], target: RedisTarget, line: Line) -> Reply:
    from watcher.transports.servers.redis_client import send  # it needs the extra

    assert target.redis
    return send(words, target.redis, target.own_tls, line)


REDIS = RedisTransport()
