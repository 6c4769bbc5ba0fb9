"""`{{ name }}` in settings: finding the names, and inserting values so that they stay data."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from pydantic import JsonValue

Values = Mapping[str, JsonValue]

NAME = r"[A-Za-z_][A-Za-z0-9_-]*"
_OPEN = "{{ '{{' }}"
# `{{ a.b }}` and `{{ a | upper }}` count as names, so that they are refused and not sent as text.
_LIKE_A_NAME = rf"{NAME}(?:\.{NAME})*(?: *\| *{NAME})*"
_PLACEHOLDER = re.compile(
    rf"\{{\{{\s*(?:({_LIKE_A_NAME}?)( *\| *path)?|'\{{\{{'|\"\{{\{{\")\s*\}}\}}"
)


class Unusable(Exception):
    """A value cannot stand where its placeholder is."""


def protect(text: str) -> str:
    """Text that renders as itself, whatever braces it holds."""
    return _PLACEHOLDER.sub(lambda match: _OPEN + match[0][2:].replace("{{", _OPEN), text)


def unprotect(text: str) -> str:
    return text.replace(_OPEN, "{{")


def names_in(value: object) -> Iterator[str]:
    """The names used anywhere in a string or in nested lists and mappings, keys included."""
    if isinstance(value, str):
        if "{{" in value:
            yield from (name for name, _ in _PLACEHOLDER.findall(value) if name)
    elif isinstance(value, list | tuple):
        for item in filter(None, value):
            yield from names_in(item)
    elif isinstance(value, Mapping):
        yield from names_in([*value.items()])


def leaves(value: object, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each scalar in nested settings, with the keys that lead to it."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, (*path, str(key)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, path)
    else:
        yield path, value


def fields_using(value: object, names: Collection[str]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield each text in nested settings that uses one of these names, with its keys."""
    for path, leaf in leaves(value):
        if any(name in names for name in names_in(leaf)):
            yield path, leaf


@lru_cache(maxsize=1024)
def interned(names: frozenset[str]) -> frozenset[str]:
    """One copy for the thousands of steps that use the same names, or none."""
    return names


def whole_name(text: str) -> str | None:
    """The name, if the text is one placeholder and nothing else."""
    match = _PLACEHOLDER.fullmatch(text)
    return match[1] if match and not match[2] else None


def as_text(value: object) -> str:
    if type(value) is int:  # as JSON would write it, but many times faster
        return str(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def render(text: str, values: Values, escape: Callable[[str], str] = str) -> str:
    """The text with each placeholder replaced by its value."""
    if "{{" not in text:
        return text
    return _PLACEHOLDER.sub(
        lambda match: escape(as_text(_value(match[1], values))) if match[1] else "{{", text
    )


def pieces(text: str, values: Values) -> Iterator[tuple[str | None, JsonValue]]:
    """The text in order: each placeholder's name and value, and None with what lies between."""
    end = 0
    for match in _PLACEHOLDER.finditer(text):
        yield None, text[end : match.start()]
        yield match[1], _value(match[1], values) if match[1] else "{{"
        end = match.end()
    yield None, text[end:]


def render_json(value: Any, values: Values) -> Any:
    """Nested data with its placeholders replaced. One that is a whole value keeps its JSON type."""
    if isinstance(value, str):
        name = whole_name(value)
        return _value(name, values) if name else render(value, values)
    if isinstance(value, Mapping):
        return {render(key, values): render_json(item, values) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [render_json(item, values) for item in value]
    return value


def render_url(text: str, values: Values, links: Collection[str]) -> str:
    """A URL with values percent-encoded, except a whole URL, a link, and slashes in `| path`."""
    whole = whole_name(text)

    def insert(match: re.Match[str]) -> str:
        name = match[1]
        if not name:
            return "{{"
        value = _value(name, values)
        if not is_identifier(value):
            raise Unusable(f"{name} is {json.dumps(value)}, which cannot name an object in a URL")
        if name == whole or name in links:
            return as_text(value)
        parts = as_text(value).strip("/").split("/") if match[2] else [as_text(value)]
        if not all(map(is_identifier, parts)):
            raise Unusable(f"{name} is {json.dumps(value)}, which is not the path of one object")
        return "/".join(quote(part, safe="", errors="surrogatepass") for part in parts)

    return _PLACEHOLDER.sub(insert, text)


def starts_with_link(text: str, links: Collection[str]) -> bool:
    """Whether the URL begins with a reference that a target gave, not a path under base_url."""
    match = _PLACEHOLDER.match(text)
    return bool(match and match[1] and (match[1] in links or whole_name(text)))


def fill(value: Any, known: Values) -> Any:
    """Insert the known names only, in nested data; other placeholders stay for run time."""
    if isinstance(value, str):
        if "{{" not in value:
            return value
        if (name := whole_name(value)) and name in known:
            return known[name]
        return _fill_text(value, known)
    if isinstance(value, dict):
        return {_fill_text(key, known): fill(item, known) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, known) for item in value]
    return value


def is_identifier(value: object) -> bool:
    """Whether it is one scalar that cannot turn an object's address into its collection's."""
    if isinstance(value, str):
        return value.strip() not in ("", ".", "..")
    return isinstance(value, int | float) and not isinstance(value, bool)


def _fill_text(text: str, known: Values) -> str:
    def insert(match: re.Match[str]) -> str:
        value = known.get(match[1], match[0])
        return str(value) if isinstance(value, float) else as_text(value)

    return _PLACEHOLDER.sub(insert, text)


def _value(name: str, values: Values) -> JsonValue:
    if name not in values:
        raise Unusable(f"no value for {{{{ {name} }}}} was captured")
    return values[name]
