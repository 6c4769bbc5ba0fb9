"""Which checks read something that was removed from the evidence as a secret."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from watcher.base.redaction import REMOVED, has_mark
from watcher.base.templates import Unusable, names_in
from watcher.checks.bounds import movable
from watcher.checks.expect import Expect, holds
from watcher.checks.matchers import ABOUT_NODES, Operators
from watcher.checks.selectors import select
from watcher.model.evidence import NOT_JSON, Visit

Part = tuple[str, str | None]
"""A field of `expect`, and for `headers` and `json` one of its keys."""


def name_of(part: Part) -> str:
    field, key = part
    return f"header {key}" if field == "headers" else key or field.rstrip("_")


def only_part(expect: Expect, part: Part) -> Expect:
    field, key = part
    stated = getattr(expect, field)
    kept: dict[str, Any] = {field: stated if key is None else {key: stated[key]}}
    return Expect.model_construct(**kept)


def part_holds(expect: Expect, part: Part, visit: Visit) -> bool:
    return holds(only_part(expect, part), visit, any_status=True)


def without_part(expect: Expect, part: Part) -> Expect:
    field, key = part
    rest = key and {k: v for k, v in getattr(expect, field).items() if k != key}
    return expect.model_copy(update={field: rest})


@movable
def removed_path(expect: Expect, visit: Visit) -> str | None:
    """The first path of `expect.json` that plainly reads what was removed."""
    if not has_mark(visit.replies):
        return None
    paths = (key for field, key in blinded_parts(expect, visit) if field == "json_")
    return next((each for each in paths if each and "?" not in each), None)


def blinded_parts(expect: Expect, visit: Visit) -> Iterator[Part]:
    """The checks whose result on this visit may not be what it was on the real reply."""
    replies = visit.replies
    secret_names = {name for name, value in visit.values.items() if has_mark(value)}
    marked = any(has_mark([reply.body, reply.structured]) for reply in replies)

    def reads(matcher: Operators, part: Part, found: list[Any]) -> bool:
        if secret_names.intersection(names_in([part[1], dict(matcher.given())])):
            return True
        operators = matcher.model_fields_set.difference(ABOUT_NODES)
        if not operators or not has_mark(found):
            return False
        # What is still there to be found was there before.
        sought = operators == {"contains"} and str(matcher.contains) not in REMOVED
        return not (sought and part_holds(expect, part, visit))

    for name, matcher in expect.headers.items():
        if reads(matcher, ("headers", name), [reply.header(name) for reply in replies]):
            yield "headers", name
    if expect.text and reads(expect.text, ("text", None), [REMOVED] if marked else []):
        yield "text", None
    # A number that was removed leaves a body that is no longer JSON.
    broken = marked and any(reply.json is NOT_JSON and reply.text[:1] in "{[" for reply in replies)
    documents = [reply.json for reply in replies if reply.json is not NOT_JSON]
    for path, matcher in expect.json_.items():
        with suppress(Unusable):
            found = [node for each in documents for _, node in select(path, each, visit.values)]
            if broken or (marked and "?" in path) or reads(matcher, ("json_", path), found):
                yield "json_", path
    for field in ("schema_", "faithful", "media"):
        if marked and getattr(expect, field) is not None:
            yield field, None
