"""A run's outline: the few facts about each reply by which two runs are compared."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

from watcher.base.redaction import is_credential_header
from watcher.base.time import clock_time
from watcher.model.evidence import NOT_JSON, Exchange, Purpose, Reply, Role, Visit, answer_in

Outline = Mapping[str, Mapping[str, str]]
"""By step, and then by fact. It may hold secrets."""

STATUS, BODY, JSON, NO_REPLY = "status", "body", "JSON $", "no reply"
_MOST_STEPS, _MOST_HEADERS, _MOST_PATHS = 20, 50, 100
_MOST_BYTES = 250_000
_DEEPEST, _ITEMS, _MOST_KEYS = 6, 3, 60
_VARIES = re.compile(
    r"(x-)?(date|age|expires|etag|last-modified|location|connection|keep-alive|varnish|nel|timer)"
    r"|content-length|transfer-encoding|report-to|set-cookie|cf-ray|count|last-insert-id"
    r"|.*(request|trace|correlation|span|transaction)-?(id|parent|state).*|x-amz-(id-2|cf-id)"
    r"|.*(rate-?limit.*(remaining|reset|used).*|time|timing|elapsed|duration|-ms)"
)
_AN_ID = re.compile(r"\d.*\d")
_A_LONG_ID = re.compile(r"(?=[a-f-]*\d)[0-9a-f-]{8}", re.IGNORECASE)
_TYPES = {dict: "object", list: "list", str: "text", bool: "boolean", type(None): "null"}


def outline_of(
    visits: Sequence[Visit], writes: Collection[str], faulty: Collection[Visit | None]
) -> dict[str, dict[str, str]]:
    """A step that is read around several `writes` counts anew after each."""
    chosen: dict[str, Visit] = {}
    first: dict[str, str] = {}
    after, at_fault = "", set(map(id, faulty))
    for visit in visits:
        name = visit.step
        if visit.role is Role.LISTED and name in writes:
            after = name
        elif first.setdefault(name, after) != after:
            name = f"{name} after {after}"
        telling = visit.role is Role.LISTED or id(visit) in at_fault
        if telling and visit.exchanges and id(chosen.get(name, chosen)) not in at_fault:
            chosen[name] = visit
    found, room = {}, _MOST_BYTES
    for name, visit in list(chosen.items())[:_MOST_STEPS]:
        last = visit.exchanges[-1]
        found[name] = facts = _of_the_exchange(last)
        if redirects := sum(each.purpose is Purpose.REDIRECT for each in visit.exchanges):
            facts["redirects"] = str(redirects)
        if last.reply and not last.failure and len(last.reply.body) <= room:
            room -= len(last.reply.body)
            _add_body(facts, last.reply)
    return found


def _of_the_exchange(exchange: Exchange) -> dict[str, str]:
    facts = {STATUS: answer_in(exchange) or NO_REPLY}
    for name, value in exchange.reply.headers[:_MOST_HEADERS] if exchange.reply else ():
        if fact := _fact_of(name):
            facts[fact] = f"{facts[fact]}, {value}" if fact in facts else value
    if exchange.certificate:
        facts["certificate"] = f"valid until {clock_time(exchange.certificate.expires_at)}"
    if exchange.peer:
        facts["address"] = exchange.peer
    return facts


@lru_cache(maxsize=1024)
def _fact_of(header: str) -> str | None:
    left_out = len(header) > 100 or _VARIES.fullmatch(header) or is_credential_header(header)
    return None if left_out else f"header {header}"


def _add_body(facts: dict[str, str], reply: Reply) -> None:
    if reply.json is NOT_JSON:
        facts[BODY] = "not JSON" if reply.body.strip() else "empty"
        return
    facts[BODY] = f"a JSON {_TYPES.get(type(reply.json), 'number')}"
    level: list[tuple[str, Any]] = [(JSON, reply.json)]
    full = len(facts) + _MOST_PATHS
    for _ in range(_DEEPEST):
        level = [pair for path, node in level for pair in _children(path, node)]
        if not level or len(facts) + len({path for path, _ in level}) > full:
            break  # with part of a level, a new key would seem to remove another
        for path, node in level:
            if facts.get(path, "null") == "null":
                facts[path] = _TYPES.get(type(node), "number")


def _children(path: str, node: Any) -> list[tuple[str, Any]]:
    if isinstance(node, list):
        return [(f"{path}[*]", each) for each in node[:_ITEMS]]
    if not isinstance(node, dict):
        return []
    if len(node) > _MOST_KEYS or all(map(_AN_ID.search, node)):
        return [(f"{path}.*", each) for each in list(node.values())[:_ITEMS]]
    return [
        (f"{path}.{'*' if _A_LONG_ID.search(key) else key}", each) for key, each in node.items()
    ]
