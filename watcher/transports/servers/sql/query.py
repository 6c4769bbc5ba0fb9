"""`Query`: SQL text and the values that are bound in it, kept apart until a driver sends them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any


@dataclass(frozen=True)
class Bound:
    """A value that is passed to the driver, and never written into the text."""

    value: Any


class Query:
    def __init__(self, *parts: "str | Bound | Query") -> None:
        self._parts: list[str | Bound] = []
        for part in parts:
            self._parts += part._parts if isinstance(part, Query) else [part]

    @classmethod
    def join(cls, separator: str, queries: Iterable["Query"]) -> "Query":
        parts = [part for query in queries for part in (separator, query)]
        return cls(*parts[1:])

    @property
    def values(self) -> list[Any]:
        return [part.value for part in self._parts if isinstance(part, Bound)]

    def text(self, placeholder: Callable[[int], str], percent: str = "%") -> str:
        """Write it for a driver, given its placeholder for the nth value and its way to write %."""
        numbers = count(1)
        return "".join(
            placeholder(next(numbers)) if isinstance(part, Bound) else part.replace("%", percent)
            for part in self._parts
        )


def quoted(name: str, quote: str = '"') -> str:
    """Quote the name of a table or a column."""
    return quote + name.replace(quote, quote * 2) + quote
