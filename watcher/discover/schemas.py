"""JSON Schemas as real documents have them: any keyword may be missing, or of the wrong type."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable

from watcher.base.text import clip
from watcher.discover.proposals import Unsuitable

MAX_PARTS = 200
"""How many schemas one may be put together from, by `$ref`, `allOf` and their kin."""

Follow = Callable[[str], Any]
"""From a `$ref` to what it names. Raises Unsuitable."""


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def look_up(registry: Registry[Any], reference: str) -> Any:
    try:
        return registry.resolver().lookup(reference).contents
    except (Unresolvable, ValueError, TypeError):
        place = "".join(reference.partition("#")[1:]) or reference
        raise Unsuitable(f"the reference {clip(place)} leads nowhere") from None


def resolved(node: Any, follow: Follow) -> dict[str, Any]:
    """A parameter, a body or a response, which may be a reference to one."""
    for _ in range(MAX_PARTS):
        if not (reference := text(mapping(node).get("$ref"))):
            return mapping(node)
        node = follow(reference)
    raise Unsuitable("its references go round in a circle")


@dataclass(frozen=True)
class Schema:
    """A schema with its `allOf` merged, and the first choice of an `anyOf` or a `oneOf` taken."""

    node: Any
    follow: Follow

    @cached_property
    def _parts(self) -> list[dict[str, Any]]:
        parts: list[dict[str, Any]] = []
        pending = [self.node]
        while pending:
            part = mapping(pending.pop(0))
            if any(part is each for each in parts):
                continue
            if len(parts) + len(pending) >= MAX_PARTS:
                raise Unsuitable(f"a schema has more parts than the limit of {MAX_PARTS}")
            parts.append(part)
            pending += [self.follow(part["$ref"])] if text(part.get("$ref")) else []
            pending += sequence(part.get("allOf"))
            choices = sequence(part.get("anyOf") or part.get("oneOf"))
            pending += [each for each in choices if mapping(each).get("type") != "null"][:1]
        return parts

    def get(self, keyword: str, default: Any = None) -> Any:
        return next((part[keyword] for part in self._parts if keyword in part), default)

    def number(self, keyword: str) -> float | None:
        value = self.get(keyword)
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return value if is_number and (not value or 1e-9 < abs(value) < 2**63) else None

    @property
    def reference(self) -> str:
        return text(self.get("$ref"))

    @cached_property
    def type(self) -> str:
        """Empty where it does not say."""
        given = self.get("type")
        for each in sequence(given) or [given]:
            if text(each) and each != "null":
                return text(each)
        return "object" if self.properties else "array" if self.get("items") else ""

    @cached_property
    def properties(self) -> dict[str, "Schema"]:
        listed = (mapping(part.get("properties")) for part in reversed(self._parts))
        return {name: Schema(node, self.follow) for each in listed for name, node in each.items()}

    def field(self, name: str) -> "Schema":
        return self.properties.get(name) or Schema({}, self.follow)

    @property
    def required(self) -> list[str]:
        names = (name for part in self._parts for name in sequence(part.get("required")))
        return list(dict.fromkeys(filter(text, names)))

    @property
    def items(self) -> "Schema":
        return Schema(self.get("items"), self.follow)

    @property
    def choices(self) -> list[Any]:
        listed = [self.get("const")] if self.get("const") is not None else self.get("enum")
        return [each for each in sequence(listed) if isinstance(each, str | int | float)]

    @property
    def is_open(self) -> bool:
        """Whether it is an object that takes text under a name of our choosing."""
        more = self.get("additionalProperties", not self.properties)
        takes_text = more is not False and Schema(more, self.follow).type in ("", "string")
        return self.type in ("", "object") and takes_text

    @property
    def is_deprecated(self) -> bool:
        said = text(self.get("description")).lower().startswith("deprecated")
        return said or self.get("deprecated") is True

    def examples(self) -> Iterator[Any]:
        given = [self.get("default"), self.get("example"), *sequence(self.get("examples"))]
        return (each for each in given if each not in (None, "", [], {}))
