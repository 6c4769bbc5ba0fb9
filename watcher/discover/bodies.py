"""The smallest body that fits a schema and carries the marker.

A server may take any field for the object's key, and answer a known key with the object that has
it. So all free text holds the marker, and no id is ever made up.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import regex

from watcher.base.templates import names_in, protect
from watcher.discover.names import stem, words
from watcher.discover.proposals import Unsuitable
from watcher.discover.schemas import Schema, text
from watcher.kinds.context import fresh_values
from watcher.model.evidence import NOT_JSON, parse_json

MAX_DEPTH = 10
MAX_VALUES = 500
MARKER, REVISION = "{{ marker }}", "{{ revision }}"
ID_WORDS = frozenset({"id", "ids", "uuid", "uid", "guid", "pk"})

Keys = tuple[str, ...]
"""The place of a field in a body."""

_NAMES = ("name", "title", "label", "key", "slug", "subject")
_PROSE = ("description", "body", "content", "text", "notes", "note", "comment", "summary", "value")
_NAMING = {*_NAMES, "tag", "code", "username", "login", "path", "handle", "ref", "sku"}
_SORTS = {"type", "kind", "version", "mode", "format", "currency", "language"}
_ENVELOPES = ("data", "attributes", "metadata", "fields", "properties")
_SWITCHED_ON = {"draft", "private", "paused", "hidden", "disabled", "internal", "silent"}
_SWITCHED_OFF = {"public", "published", "publish", "enabled", "visible", "live"}
_QUIET = ("draft", "private", "unpublished", "hidden", "paused", "inactive")
_BY_FORMAT = {
    "date-time": "2099-01-01T00:00:00Z",
    "date": "2099-01-01",
    "time": "00:00:00Z",
    "duration": "PT1H",
    "email": f"{MARKER}@example.invalid",
    "hostname": f"{MARKER}.invalid",
    **dict.fromkeys(("uri", "url"), f"https://{MARKER}.invalid/"),
}
_NO_TEXT = {"uuid", "uuid4", "byte", "binary", "ipv4", "ipv6"}
_SAMPLE = fresh_values()


class Builder:
    """Builds one body."""

    def __init__(
        self,
        variables: Mapping[str, str],
        parent: Callable[[str], str | None] = lambda _: None,
        demanded: Collection[Keys] = (),
    ) -> None:
        """`parent` gives the placeholder for a field that holds another object's id."""
        self._variables = {name: value for name, value in variables.items() if not _is_a_key(name)}
        self._parent, self._demanded = parent, demanded
        self._left = MAX_VALUES
        self.fixed: list[str] = []
        """The required fields whose values other objects may have too."""

    def create(self, schema: Schema, shown: Collection[str] = ()) -> dict[str, Any]:
        """`shown` has the fields that a read of the object gives, where they are known."""
        body = self.required(schema)
        plain = (n for n, v in body.items() if isinstance(v, str | int | float))
        own = (n for n in plain if not isinstance(body[n], bool) and not any(names_in(body[n])))
        self.fixed = [name for name in own if _quiet(name, schema.field(name)) is None]
        marked = {keys[-1] for keys, _ in marked_fields(body)}
        if not marked or (shown and marked.isdisjoint(shown)):
            carriers = _carriers(schema, (*_NAMES, *_PROSE), MARKER, loosely=not marked)
            if keys := next((each for each in carriers if each[0] not in self._variables), None):
                self._put(body, schema, keys, MARKER)
            elif not marked:
                raise Unsuitable("its body has no text that could carry the marker")
        return body

    def required(self, schema: Schema) -> dict[str, Any]:
        if schema.type not in ("", "object"):
            raise Unsuitable("its body is no object")
        return self._object(schema, ())

    def update(
        self, schema: Schema, created: dict[str, Any], *, whole: bool, renames: bool
    ) -> dict[str, Any] | None:
        """None where no field can take the revision. A `whole` one replaces the object."""
        known = {k: v for k, v in created.items() if k in schema.properties or schema.is_open}
        body = self.required(schema)
        body |= known if whole else {k: v for k, v in known.items() if k in body}
        marked = [keys for keys, _ in marked_fields(created)]
        names = (*_PROSE, *(_NAMES if renames else ()))
        for keys in _carriers(schema, names, MARKER + REVISION, loosely=False):
            self._put(body, schema, keys, MARKER + REVISION if keys in marked else REVISION)
            return body
        return None

    def _put(self, body: dict[str, Any], schema: Schema, keys: Keys, value: str) -> None:
        for depth, key in enumerate(keys[:-1], 1):
            schema = schema.field(key)
            body[protect(key)] = self._object(schema, keys[:depth]) | body.get(protect(key), {})
            body = body[protect(key)]
        body[protect(keys[-1])] = value

    def _object(self, schema: Schema, place: Keys) -> dict[str, Any]:
        below = (keys[len(place) :] for keys in self._demanded if keys[: len(place)] == place)
        body = {}
        for name in dict.fromkeys([*schema.required, *(keys[0] for keys in below if keys)]):
            if schema.field(name).get("readOnly") is not True:
                body[protect(name)] = self._value(schema.field(name), (*place, name))
        for name, field in schema.properties.items():
            quiet = _quiet(name, field) if len(place) < 2 else None
            if quiet is not None and name not in body:
                body[protect(name)] = self._given(name, field, quiet)
        return body

    def _given(self, name: str, schema: Schema, otherwise: Any) -> Any:
        if (value := self._variables.get(name)) is None:
            return otherwise
        parsed = NOT_JSON if schema.type in ("", "string") else parse_json(value)
        return literal(value if parsed is NOT_JSON else parsed)

    def _value(self, schema: Schema, place: Keys) -> Any:
        name, self._left = place[-1], self._left - 1
        if len(place) > MAX_DEPTH or self._left < 0:
            limits = f"{MAX_DEPTH} levels or {MAX_VALUES} values"
            raise Unsuitable(f"its required fields pass the limit of {limits}")
        if name in self._variables:
            return self._given(name, schema, None)
        if (quiet := _quiet(name, schema)) is not None:
            return quiet
        if choices := schema.choices:
            return literal(
                next((each for each in schema.examples() if each in choices), choices[0])
            )
        if schema.type == "array":
            return self._array(schema, place)
        if schema.type == "object":
            return self._object(schema, place)
        if schema.type == "boolean":
            return schema.get("default") is True
        if parent := self._parent(name):
            return parent
        if words(name) == ["id"] and takes(schema, MARKER):
            return MARKER
        if ID_WORDS.intersection(words(name)[-1:]):
            raise Unsuitable(f"its {name} would be a made-up id{_advice(name)}")
        return _number(schema) if schema.type in ("integer", "number") else _string(name, schema)

    def _array(self, schema: Schema, place: Keys) -> list[Any]:
        count = int(schema.number("minItems") or place in self._demanded)
        example = next((each for each in schema.examples() if isinstance(each, list)), [])
        words_only = all(isinstance(each, str) for each in example)
        naming = {*ID_WORDS, *_NAMING}.intersection(stem(place[-1]))
        if len(example) >= count and words_only and not naming:
            return list(literal(example[:count]))
        place = (*place, place[-1])
        return [self._value(schema.items, place) for _ in range(min(count, MAX_VALUES + 1))]


def _is_a_key(name: str) -> bool:
    """Whether a fixed value in this field could name an object that exists."""
    return len(said := words(name)) == 1 and said[0] in {*ID_WORDS, *_NAMING}


def _advice(name: str) -> str:
    return "" if _is_a_key(name) else f"; give one with --var {name}=…"


def is_opaque(id_: Schema) -> bool:
    """Whether an id surely stays as it is when its object is renamed, as a slug may not."""
    return id_.type == "integer" or text(id_.get("format")).startswith("uuid")


def as_form(body: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """With nested fields written as `a[b]`."""
    for key, value in body.items():
        name = f"{above}[{key}]" if above else key
        if isinstance(value, dict):
            yield from as_form(value, name)
        elif isinstance(value, list):
            yield from as_form({str(index): each for index, each in enumerate(value)}, name)
        else:
            yield name, str(value).lower() if isinstance(value, bool) else value


def literal(value: Any) -> Any:
    """Data that is sent as it is, whatever braces it holds."""
    if isinstance(value, dict):
        return {protect(key): literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(literal, value))
    return protect(value) if isinstance(value, str) else value


def marked_fields(body: Mapping[str, Any], place: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in body.items():
        if isinstance(value, dict):
            yield from marked_fields(value, (*place, key))
        elif "marker" in names_in(value):
            yield (*place, key), value


def optional_fields(schema: Schema) -> list[Keys]:
    """Those that a server could turn out to demand."""
    found: list[Keys] = []
    for name, field in schema.properties.items():
        with suppress(Unsuitable):
            found += [] if name in schema.required or field.is_deprecated else [(name,)]
            inner = field.properties if name in _ENVELOPES else {}
            found += [(name, each) for each in inner if each not in field.required]
    return found


def takes(schema: Schema, template: str) -> bool:
    """Whether it is free text in which that fits."""
    sample = template.replace(MARKER, _SAMPLE["marker"]).replace(REVISION, _SAMPLE["revision"])
    form = text(schema.get("format"))
    if schema.type not in ("", "string") or schema.choices or form in (*_BY_FORMAT, *_NO_TEXT):
        return False
    if not (schema.number("minLength") or 0) <= len(sample) <= (schema.number("maxLength") or 999):
        return False
    try:
        # A marker may or may not hold a digit.
        samples = (sample[:-1] + last for last in "a2")
        return all(regex.search(text(schema.get("pattern")), each, timeout=0.1) for each in samples)
    except (regex.error, TimeoutError, RecursionError, OverflowError):
        return True  # the server will say


def _carriers(schema: Schema, names: Keys, template: str, *, loosely: bool) -> Iterator[Keys]:
    """The fields that could take this text, the best first."""

    def fits(name: str, field: Schema) -> bool:
        writable = field.get("readOnly") is not True and not field.is_deprecated
        free = ID_WORDS.isdisjoint(words(name)) and not _form_of(name, field)
        return writable and free and bool(field.type) and takes(field, template)

    inner: list[tuple[Keys, Schema]]
    inner = [((n,), schema.field(n)) for n in _ENVELOPES if schema.field(n).type == "object"]
    if len(schema.properties) == 1:
        inner += [((name,), each) for name, each in schema.properties.items() if each.properties]
    inner += [((*at, n), e.field(n)) for at, e in inner for n in _ENVELOPES if n in e.properties]
    holders = [((), schema), *inner]
    fields = [((*at, n), each) for at, holder in holders for n, each in holder.properties.items()]
    for name in names:
        yield from (keys for keys, each in fields if keys[-1] == name and fits(name, each))
    others = [(keys, each) for keys, each in fields if loosely and fits(keys[-1], each)]
    yield from (keys for keys, _ in others if set(names).intersection(words(keys[-1])))
    yield from (keys for keys, _ in others)
    named = "title" if "title" in names and template == MARKER else names[0]
    if not any(keys[-1] in _NAMES for keys, _ in fields):
        yield from ((*at, named) for at, holder in holders if holder.is_open)


def _quiet(name: str, schema: Schema) -> bool | str | None:
    """The value of a field that keeps an object out of people's sight, if it has one."""
    said = [word for word in words(name) if word != "is"]
    if said[:1] in (["send"], ["notify"]) and schema.type == "boolean":
        return False
    if len(said) != 1 or said[0] not in {
        *_SWITCHED_ON,
        *_SWITCHED_OFF,
        "status",
        "state",
        "visibility",
    }:
        return None
    if schema.get("readOnly") is True:
        return None
    if schema.type == "boolean":
        return said[0] in _SWITCHED_ON if said[0] in _SWITCHED_ON | _SWITCHED_OFF else None
    choices = {each.lower(): each for each in schema.choices if isinstance(each, str)}
    return next((choices[word] for word in _QUIET if word in choices), None)


def _number(schema: Schema) -> float:
    def bound(inclusive: str, exclusive: str, step: int) -> float | None:
        if (beyond := schema.number(exclusive)) is not None:
            return beyond + step
        value = schema.number(inclusive)
        return value + step if value is not None and schema.get(exclusive) is True else value

    if (default := schema.number("default")) is not None:
        return default
    low, high = bound("minimum", "exclusiveMinimum", 1), bound("maximum", "exclusiveMaximum", -1)
    value = max(1, low or 0) if high is None else min(max(1, low or 0), high)
    step = schema.number("multipleOf") or 1
    return math.ceil(value / step) * step if schema.type == "integer" or step > 1 else value


def _form_of(name: str, schema: Schema) -> str | None:
    """A value for text that has a form: by its format, its name, or an example like `#00aabb`."""
    last = "".join(words(name)[-1:]).removesuffix("s")
    if formed := _BY_FORMAT.get(text(schema.get("format")) or last):
        return formed
    if _NAMING.intersection(words(name)) or last in _PROSE:
        return None
    examples = (each for each in schema.examples() if isinstance(each, str))
    if last in _SORTS:
        return next(map(protect, examples), None)
    is_word = re.compile(r"[A-Za-z][\w .,!?'-]*").fullmatch
    formed = next((e for e in examples if not is_word(e) or not takes(schema, MARKER)), None)
    return protect(formed) if formed else None


def _string(name: str, schema: Schema) -> str:
    if formed := _form_of(name, schema):
        return formed
    padding = int(min(schema.number("minLength") or 0, 500)) - len(_SAMPLE["marker"])
    if takes(schema, padded := MARKER + "x" * padding):
        return padded
    raise Unsuitable(f"its {name} cannot hold the marker{_advice(name)}")
