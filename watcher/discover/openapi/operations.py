"""The operations of a spec, alike for versions 2.0, 3.0 and 3.1."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from watcher.discover.proposals import Unsuitable
from watcher.discover.schemas import Follow, Schema, mapping, resolved, sequence, text
from watcher.transports.http.request import FORM

JSON = "application/json"
PARAMETER = re.compile(r"\{([^{}/]+)\}")
_UPSERT = re.compile(r"upsert|or.?(update|replace)|overwrit|is (updated|replaced)", re.IGNORECASE)
_METHODS = ("get", "post", "put", "patch", "delete")


@dataclass(frozen=True)
class Parameter:
    name: str
    place: str
    required: bool
    schema: Schema


@dataclass(frozen=True)
class Body:
    media_type: str
    schema: Schema
    required: bool

    @property
    def is_sendable(self) -> bool:
        return _media_rank(self.media_type) < 4


@dataclass(frozen=True, eq=False)
class Operation:
    """What is read of it may raise Unsuitable, where a reference leads nowhere."""

    method: str
    path: str
    node: dict[str, Any]
    shared: list[Any]
    """The parameters of its path."""
    follow: Follow

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def summary(self) -> str:
        return text(self.node.get("summary"))

    @property
    def is_deprecated(self) -> bool:
        return self.node.get("deprecated") is True

    @cached_property
    def parameters(self) -> list[Parameter]:
        found = {}
        for each in [*self.shared, *sequence(self.node.get("parameters"))]:
            node = resolved(each, self.follow)
            name, place = text(node.get("name")), text(node.get("in"))
            schema = Schema(node.get("schema", node), self.follow)
            found[name, place] = Parameter(name, place, node.get("required") is True, schema)
        return list(found.values())

    def named(self, place: str) -> dict[str, Parameter]:
        return {each.name: each for each in self.parameters if each.place == place}

    @cached_property
    def body(self) -> Body | None:
        for each in self.named("body").values():
            return Body(JSON, each.schema, each.required)
        if fields := self.named("formData").values():
            has_file = any(each.schema.type == "file" for each in fields)
            required = [each.name for each in fields if each.required]
            whole = {"properties": {e.name: e.schema.node for e in fields}, "required": required}
            sort = "multipart/form-data" if has_file else FORM
            return Body(sort, Schema(whole, self.follow), bool(required))
        node = resolved(self.node.get("requestBody"), self.follow)
        if not (content := mapping(node.get("content"))):
            return None
        sort = min(content, key=_media_rank)
        schema = Schema(mapping(content[sort]).get("schema"), self.follow)
        plain = JSON if _media_rank(sort) in (0, 2) else sort
        return Body(plain, schema, node.get("required") is True)

    @cached_property
    def _successes(self) -> dict[str, dict[str, Any]]:
        listed = sorted(mapping(self.node.get("responses")).items())
        return {code: resolved(node, self.follow) for code, node in listed if code[:1] == "2"}

    @property
    def is_deferred(self) -> bool:
        """Whether its work goes on after its reply."""
        return "202" in self._successes and not self._successes.keys() & {"200", "201", "204"}

    @property
    def answers_201(self) -> bool:
        return "201" in self._successes

    @property
    def may_update(self) -> bool:
        """Whether a create says that it can take over an object which exists."""
        said = f"{self.summary} {text(self.node.get('description'))} {self.node.get('operationId')}"
        return bool(_UPSERT.search(said)) or self._successes.keys() >= {"200", "201"}

    @property
    def reply_headers(self) -> set[str]:
        listed = (mapping(each.get("headers")) for each in self._successes.values())
        return {name.lower() for each in listed for name in each}

    @cached_property
    def reply(self) -> Schema:
        for node in self._successes.values():
            content = mapping(node.get("content"))
            holder = mapping(content[min(content, key=_media_rank)]) if content else node
            if holder.get("schema"):
                return Schema(holder["schema"], self.follow)
        return Schema({}, self.follow)


def _media_rank(media_type: str) -> int:
    plain = media_type.partition(";")[0].strip().lower()
    has_objects = plain.endswith("+json") and "json-patch" not in plain
    return [plain == JSON, has_objects, "*" in plain, plain == FORM, True].index(True)


def shape_of(path: str) -> str:
    """A path without the names of its parameters, and without a slash at its end."""
    return PARAMETER.sub("{}", path).rstrip("/")


def operations_at(path: str, node: Any, follow: Follow) -> Iterator[Operation]:
    bare = PARAMETER.sub("x", path)
    if not re.fullmatch(r"(/[^/?#{}\\\s]+)*/?", bare) or re.search(
        r"/(\.|%2e){1,2}(/|$)", bare, re.I
    ):
        raise Unsuitable("it is no plain path")
    item = resolved(node, follow)
    for method, operation in item.items():
        if method.lower() in _METHODS and isinstance(operation, dict):
            yield Operation(
                method.upper(), path, operation, sequence(item.get("parameters")), follow
            )


def server_of(root: dict[str, Any]) -> str:
    """The URL to which the paths are appended. It may be a path alone, or empty."""
    if "swagger" in root:
        scheme = "https" if "https" in (sequence(root.get("schemes")) or ["https"]) else "http"
        host = text(root.get("host"))
        return (f"{scheme}://{host}" if host else "") + text(root.get("basePath"))
    server = mapping(next(iter(sequence(root.get("servers"))), None))
    variables = mapping(server.get("variables"))

    def default(found: re.Match[str]) -> str:
        return str(mapping(variables.get(found[1])).get("default", ""))

    return PARAMETER.sub(default, text(server.get("url")))


def key_header(root: dict[str, Any]) -> str | None:
    """The header that takes an API key, for a spec that knows no bearer token."""
    listed = root.get("securityDefinitions") or mapping(root.get("components")).get(
        "securitySchemes"
    )
    schemes = list(map(mapping, mapping(listed).values()))
    names = [text(each.get("name")) for each in schemes if each.get("in") == "header"]
    bearer = any(
        e.get("type") == "oauth2" or text(e.get("scheme")).lower() == "bearer" for e in schemes
    )
    if bearer or "authorization" in map(str.lower, names):
        return None
    return next((name for name in names if re.fullmatch(r"[\w-]+", name, re.ASCII)), None)
