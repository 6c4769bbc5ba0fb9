"""The resources of a spec: things that one operation creates, and others read and delete."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from watcher.discover.bodies import ID_WORDS, MARKER, takes
from watcher.discover.names import stem, words
from watcher.discover.openapi.documents import Documents
from watcher.discover.openapi.operations import PARAMETER, Operation, operations_at, shape_of
from watcher.discover.proposals import Findings, Unsuitable
from watcher.discover.schemas import Schema


@dataclass(frozen=True, eq=False)
class Resource:
    create: Operation
    read: Operation
    delete: Operation
    update: Operation | None
    listing: Operation | None

    @cached_property
    def shape(self) -> str:
        return shape_of(self.read.path)

    @property
    def literals(self) -> list[str]:
        return literals(self.read.path)

    @property
    def noun(self) -> tuple[str, ...]:
        return stem("".join(self.literals[-1:])) or ("object",)

    @cached_property
    def own_parameters(self) -> list[str]:
        """Those at the end of its path that `create` does not have. The last is its id."""
        names = _trailing(self.read.path)
        above = PARAMETER.findall(self.create.path)
        nested = self.shape.startswith(shape_of(self.create.path))
        return [name for name in names[:-1] if not nested and name not in above] + names[-1:]

    @property
    def id_schema(self) -> Schema:
        found = self.read.named("path").get(self.own_parameters[-1])
        return found.schema if found else Schema({}, self.read.follow)

    @property
    def is_named_by_us(self) -> bool:
        """It is created at its own address."""
        return shape_of(self.create.path) == self.shape


def literals(path: str) -> list[str]:
    return [part for part in path.split("/") if part and "{" not in part]


def _trailing(path: str) -> list[str]:
    tail = re.search(r"(/[^/]*\{[^/]*)+/?$", path)
    return PARAMETER.findall(tail[0]) if tail else []


class Api:
    """A spec's operations, by the shape of their paths and their methods."""

    def __init__(self, documents: Documents, findings: Findings) -> None:
        self.paths: dict[str, dict[str, Operation]] = {}
        self._findings = findings
        self._posts: dict[tuple[str, ...], list[Operation]] = {}
        """By the name of their collection."""
        for path, node in documents.root["paths"].items():
            try:
                found = (
                    [] if path.startswith("x-") else [*operations_at(path, node, documents.follow)]
                )
            except Unsuitable as reason:
                findings.skip(path, reason)
                continue
            for each in found:
                self.paths.setdefault(shape_of(path), {}).setdefault(each.method, each)
                if each.method == "POST" and not _trailing(path):
                    self._posts.setdefault(stem("".join(literals(path)[-1:])), []).append(each)

    def resources(self) -> list[Resource]:
        """Shorter paths first. Each write that is part of none is listed as skipped."""
        found: dict[Operation, Resource] = {}
        told: set[str] = set()
        for shape in sorted(self.paths, key=lambda shape: shape.count("/")):
            item = self.paths[shape]
            if not (item.keys() >= {"GET", "DELETE"} and _trailing(item["GET"].path)):
                continue
            told.add(shape)
            try:
                create = next((each for each in self._creators(shape) if each not in found), None)
                if create is None:
                    raise Unsuitable("no operation is seen to create it")
            except Unsuitable as reason:
                self._findings.skip(item["GET"].path, reason)
                continue
            listing = self.paths.get(shape_of(create.path), {}).get("GET")
            if listing is item["GET"]:
                listing = self.paths.get(shape.rpartition("/")[0], {}).get("GET")
            update = item.get("PATCH") or item.get("PUT")
            found[create] = Resource(create, item["GET"], item["DELETE"], update, listing)
        for shape, item in self.paths.items():
            for each in (item[method] for method in ("POST", "PUT") if method in item):
                if shape not in told and each not in found:
                    self._findings.skip(str(each), "it makes nothing that can be read and deleted")
        return list(found.values())

    def _creators(self, shape: str) -> Iterator[Operation]:
        """The likeliest first. A PUT of a collection is none: it may replace all that is in it."""
        item, (folder, _, last) = self.paths[shape], shape.rpartition("/")
        read = item["GET"]
        for collection in (folder, folder + last.partition("{}")[2]):
            if post := self.paths.get(collection, {}).get("POST"):
                yield from [] if _trailing(post.path) else [post]
        names, above = _trailing(read.path), PARAMETER.findall(read.path)
        alike = self._posts.get(stem("".join(literals(read.path)[-1:])), [])
        for post in sorted(alike, key=lambda each: (each.is_deprecated, each.path.count("{"))):
            beside = shape_of(post.path).rpartition("/")[0] == folder.rpartition("/")[0]
            same_thing = read.reply.reference and read.reply.reference == post.reply.reference
            known = {*above[: -len(names)]} <= {*PARAMETER.findall(post.path)}
            if beside or (same_thing and known):
                yield post
        parameter = read.named("path").get(names[-1])
        if parameter is None or takes(parameter.schema, MARKER):
            # Without a body, it links things that exist, as following or starring does.
            own = ("PUT",) if ID_WORDS.intersection(words(names[-1])) else ("POST", "PUT")
            yield from (item[method] for method in own if method in item and item[method].body)
