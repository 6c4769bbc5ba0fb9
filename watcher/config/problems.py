"""What is wrong with a config, and where."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from watcher.base.fields import Location, Mistakes, suggest
from watcher.base.templates import names_in
from watcher.base.text import CUT, clip

# YAML reads `{bearer:abc}` as one key, whose second half must not be shown.
_GLUED = re.compile(r"([\w.\[\]-]*\.[\w-]+):\S")
_QUOTED_FIRST = re.compile(r"""[a-zA-Z $]*(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")""")
_NO_PLACES = ("[key]", "[one]", "[list]", "[named]")
"""What pydantic puts into a location for a key itself, and for the form that a value has."""
_WANTED = {
    "dict_type": "a mapping; write `key: value` pairs",
    "model_type": "a mapping; write `key: value` pairs",
    "list_type": "a list; write it like [a, b]",
    "string_type": "text; write it in quotes",
    "path_type": "a path; write it in quotes",
    "bool_type": "a switch; write true or false",
    "bool_parsing": "a switch; write true or false",
    "int_type": "a whole number; write it like 5",
    "int_parsing": "a whole number; write it like 5",
    "int_from_float": "a whole number; write it like 5",
}


@dataclass(frozen=True, order=True)
class Place:
    """A config file, and a line in it; 0 for the file as a whole."""

    file: Path
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else str(self.file)


@dataclass(frozen=True, order=True)
class Problem:
    place: Place
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


@dataclass(frozen=True)
class Part:
    """Something in a file, with the means to point at it."""

    file: Path
    node: Any
    line: int
    label: str = ""

    def below(self, key: str | int, label: str) -> "Part":
        return Part(self.file, self.node[key], self.place((key,)).line, label)

    def place(self, location: Location = ()) -> Place:
        """Of the deepest part of the location that is there."""
        line, node = self.line, self.node
        with suppress(AttributeError, LookupError, TypeError):
            for key in location:
                if key != 0 or not isinstance(node, dict):  # a mapping may stand for a list of one
                    line, node = node.lines[key], node[key]
        return Place(self.file, line)

    def problem(self, location: Location, message: str) -> Problem:
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in location)
        if glued := _GLUED.match(path):
            path, message = f"{glued[1]}:{CUT}", "is read as one word; put a space after the colon"
        if message.startswith("{{") and (name := next(names_in(message), None)):
            location = self._first_use(location, name)
        if quoted := _QUOTED_FIRST.match(message):  # a long value must leave room for the advice
            message = clip(quoted[0], 300) + message[quoted.end() :]
        about = [clip(text, 100) for text in (self.label, path.removeprefix(".")) if text]
        return Problem(self.place(location), ": ".join([*about, clip(message, 700)]))

    def _first_use(self, location: Location, name: str) -> Location:
        """The location, continued down to where `{{ name }}` is first written."""
        node = self.node
        try:
            for key in location:
                node = node[key]
        except (LookupError, TypeError):
            return location
        while isinstance(node, dict | list):
            items = node.items() if isinstance(node, dict) else enumerate(node)
            if not (found := next((item for item in items if name in names_in(item)), None)):
                break
            location, node = (*location, found[0]), found[1]
        return location


class ConfigError(Exception):
    """A config cannot be used. It holds every problem that was found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))


def explain(error: ValidationError) -> Iterator[tuple[Location, str]]:
    """Each of pydantic's errors in the config's words. No value is repeated: it may be secret."""
    for each in error.errors():
        location = tuple(part for part in each["loc"] if part not in _NO_PLACES)
        cause = each.get("ctx", {}).get("error")
        if isinstance(cause, Mistakes):
            yield from (((*location, *below), message) for below, message in cause.found)
        else:
            yield location, str(cause) if cause else _in_words(each)


def _in_words(error: ErrorDetails) -> str:
    kind, details = error["type"], error.get("ctx", {})
    if kind == "extra_forbidden":
        return f"unknown key; {error['input']}"
    if kind == "missing":
        return "is missing; add it"
    if kind in _WANTED:
        return f"{'is empty, but ' if error['input'] is None else ''}must be {_WANTED[kind]}"
    if kind in ("enum", "literal_error"):
        choices = details["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"is not one of the choices; {suggest(str(error['input']), choices)}"
    if kind == "string_pattern_mismatch":
        return f"is not a valid name; make it fit {details['pattern']}"
    return error["msg"].replace("Input should be", "is out of range; make it").replace("  ", " ")
