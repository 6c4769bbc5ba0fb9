"""The parts that a review is laid out in, from which both HTML and Markdown are written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

from watcher.reports.windows import Bounds

MOST_ROWS = 15
T = TypeVar("T")


@dataclass(frozen=True)
class Cell:
    text: str
    aside: str = ""
    tone: str | None = None
    """Makes the text a badge: `bad`, `warn`, `good` or `plain`."""
    path: str | None = None
    """Of a page of the watcher's."""
    bar: Bounds | None = None


@dataclass(frozen=True)
class Table:
    title: str
    heads: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    total: int

    @property
    def left_out(self) -> str:
        if self.total == len(self.rows):
            return ""
        return f"The first {len(self.rows)} of {self.total:,}. The JSON form has them all."


def table(
    title: str,
    heads: Sequence[str],
    items: Sequence[T],
    row: Callable[[T], Sequence[Cell | str]] = lambda cells: cast(Sequence[Cell | str], cells),
    most: int = MOST_ROWS,
) -> list[Table]:
    """A list of one table, or of none if there are no items. Without `row`, each item is one."""
    rows = [[c if isinstance(c, Cell) else Cell(c) for c in row(each)] for each in items[:most]]
    return [Table(title, heads, rows, len(items))] if items else []


@dataclass(frozen=True)
class FailureExample:
    """A failure, and the rule for it."""

    title: Cell
    message: str
    rule: str | None
    advice: str


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    lead: str
    tables: Sequence[Table] = ()
    samples: Sequence[FailureExample] = ()


@dataclass(frozen=True)
class Headline:
    label: str
    current: str
    previous: str
    section: str
    aside: str = ""
