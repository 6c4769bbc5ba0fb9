"""What a spec says of replies: where an id is, how to list, and how to wait for a write."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from watcher.discover.bodies import ID_WORDS, MARKER, Keys, marked_fields, takes
from watcher.discover.candidates import likely_ids
from watcher.discover.names import json_path, stem, words
from watcher.discover.openapi.operations import PARAMETER, Operation
from watcher.discover.openapi.resources import Api, Resource, literals
from watcher.discover.proposals import Unsuitable
from watcher.discover.schemas import Schema

_SEARCHES = ("q", "query", "search", "keyword", "keywords", "term", "name", "title", "text")
_PAGING = {"page", "limit", "offset", "cursor", "token", "after", "skip", "top", "size", "max"}
_JOBS = {"operation", "job", "task", "request"}
_GOOD = {"succeeded", "success", "successful", "done", "completed", "complete", "finished", "ready"}
_BAD = {"failed", "failure", "error", "errored", "canceled", "cancelled", "aborted"}


def scalars(schema: Schema) -> Iterator[Keys]:
    """The places of an object's plain values, or of those in an envelope around it."""
    for name, field in schema.properties.items():
        if field.type not in ("object", "array", "boolean"):
            yield (name,)
        elif len(schema.properties) <= 3:
            yield from ((name, inner) for inner in field.properties)


def id_of(resource: Resource, reply: Schema, body: dict[str, Any]) -> Keys:
    """Where the reply has the id, or nothing where the marker that was sent is the id."""
    name = resource.own_parameters[-1]
    said, marked = (
        set(words(name)),
        [keys for keys, value in marked_fields(body) if value == MARKER],
    )
    found = likely_ids(name, scalars(reply))
    if resource.is_named_by_us or any(words(keys[-1]) == words(name) for keys in marked):
        return ()
    if marked and said.isdisjoint(ID_WORDS) and takes(resource.id_schema, MARKER):
        related = any(said.intersection(words(keys[-1])) for keys in marked)
        opaque = found and reply.field(found[0][0]).type == "string" and "name" not in found[0]
        if related or not opaque:
            return ()
    if found:
        return found[0]
    if reply.type == "array":
        raise Unsuitable("the reply to its create is a list, and names no one object")
    envelope = next((keys[:-1] for keys in marked if keys[0] in reply.properties), ())
    return (*envelope, "id")


def place_of(name: str, reply: Schema) -> str:
    """The JSONPath of a further parameter of the object's address, such as its owner."""
    field = reply.field(name)
    inner = (
        each for each in ("login", "username", "name", "slug", "id") if each in field.properties
    )
    if name not in reply.properties:
        raise Unsuitable(f"the reply to its create has no {name}, which its address needs")
    return json_path([name, next(inner, "id")] if field.properties else [name])


def items_of(listing: Schema) -> str | None:
    """The JSONPath of the objects in a list."""
    lists = [name for name, each in listing.properties.items() if each.type == "array"]
    if listing.type in ("", "array"):
        return "$[*]"
    return json_path(lists[:1]) + "[*]" if lists else None


def search_of(listing: Operation) -> str | None:
    """The query parameter that takes text to look for."""
    query = listing.named("query")
    return next((n for n in _SEARCHES if n in query and takes(query[n].schema, MARKER)), None)


def is_paged(listing: Operation) -> bool:
    return any(_PAGING.intersection(words(name)) for name in listing.named("query"))


def job_reads(api: Api) -> list[Operation]:
    """Those that tell how some deferred work is going."""
    found = []
    for read in (item["GET"] for item in api.paths.values() if "GET" in item):
        by_id = read.path.count("{") == 1 and read.path.rstrip("/").endswith("}")
        with suppress(Unsuitable):
            is_a_job = _JOBS.intersection(stem("".join(literals(read.path)[-1:])))
            found += [read] if by_id and is_a_job and outcomes(read.reply) else []
    return found


def job_of(reads: Iterable[Operation], write: Operation) -> tuple[Operation, Any] | None:
    """The read that tells how this write is going, and the capture of its parameter."""
    for read in reads:
        noun = set(stem(literals(read.path)[-1]))
        fields = [*scalars(write.reply)]
        named = [keys for keys in fields if noun.intersection(stem(" ".join(keys)))]
        if read.reply.reference and read.reply.reference == write.reply.reference:
            named = fields
        if found := likely_ids(PARAMETER.findall(read.path)[0], named):
            return read, json_path(found[0])
        if "location" in write.reply_headers:
            return read, {"header": "Location", "regex": "([^/?]+)/?(?:\\?.*)?$"}
    return None


def outcomes(job: Schema) -> dict[str, Any]:
    """The `until` and `failed` of a job's read. Empty if its states are not known."""
    if job.field("done").type == "boolean":
        return {
            "until": {"json": {"$.done": True}},
            "failed": {"json": {"$.error": {"exists": True}}},
        }
    for name in (each for each in ("status", "state") if each in job.properties):
        states = [
            each
            for each in job.field(name).choices or sorted(_GOOD | _BAD)
            if isinstance(each, str)
        ]
        fitting = {
            key: [each for each in states if each.lower() in wanted]
            for key, wanted in (("until", _GOOD), ("failed", _BAD))
        }
        if fitting["until"]:
            return {
                key: {"json": {f"$.{name}": found[0] if len(found) == 1 else {"one_of": found}}}
                for key, found in fitting.items()
                if found
            }
    return {}


def made_by_job(resource: Resource, job: Schema) -> Keys | None:
    """Where a finished job has the id of what it made."""
    about = {*resource.noun, "resource", "result", "target", "object", "entity", "response"}
    inner = [(n, key) for n, each in job.properties.items() for key in each.properties]
    fields = [*scalars(job), *inner]
    named = [keys for keys in fields if about.intersection(stem(keys[0]))]
    return next(iter(likely_ids(resource.own_parameters[-1], named)), None)
