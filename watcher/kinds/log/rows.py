"""Lines as rows: the format, the separator, the header, quoted newlines and broken rows."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from watcher.base.text import clip, shown
from watcher.kinds.log.evidence import Cursor, Unreadable
from watcher.kinds.log.fields import RowField, normal_name
from watcher.kinds.log.lines import MAX_ROW, Line, Lines
from watcher.kinds.log.settings import LogProbe

_HEADER_WITHIN = 50
_LINE_OVERHEAD = 100
_TOO_LONG = "is longer than the limit of 4 MB"
_UNCLOSED = "has a quote that is never closed"

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))


class Row(NamedTuple):
    """A record of a table or of JSON Lines, which may take several lines."""

    values: dict[str, Any] | None
    """None for an empty row, a repeated header, and a row with a problem."""
    problem: str
    text: str
    end: int
    lines: int
    finished: bool
    undecodable: bool = False


@dataclass(frozen=True)
class Layout:
    """How a file's rows are written, and where the first one starts."""

    separator: str = ""
    """Empty for JSON Lines."""
    header: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    """The header, with the named columns spelt as in the settings."""
    start: int = 0
    lines: int = 0


def layout_of(
    lines: Lines, probe: LogProbe, named: Sequence[RowField], settled: bool, cursor: Cursor
) -> Layout | None:
    """The layout that the first lines show; None while there is too little to tell."""
    top: list[tuple[int, Line]] = []
    number = 0
    while len(top) < _HEADER_WITHIN and (line := lines.next()):
        number += 1
        if line.text.strip():
            top.append((number, line._replace(text=line.text[:50_000])))
    if not top:
        return None
    first = top[0][1].text.strip()
    if re.search(r"\0[^\0]\0", first[:20]):  # UTF-16 and UTF-32 decode, with zeros between letters
        raise Unreadable(f"is not {lines.encoding}; set `encoding`, such as utf-16 or utf-32")
    if probe.format is None and re.match(r"\[\s*(\{|$)", first):
        raise Unreadable("is a JSON array; write one object on each line, as `jq -c '.[]'` does")
    name = Path(cursor.path).name.lower()
    looks_json = first.startswith("{") or re.search(r"\.(jsonl|ndjson)\b", name)
    if probe.format == "jsonl" or (probe.format is None and looks_json):
        return Layout()
    if not top[-1][1].finished and not settled and not (top := top[:-1]):
        return None
    separators = probe.separator or ("\t" if probe.format == "tsv" else ",;\t|")
    columns = [each for each in named if each.column]
    try:
        return _find_header(top, separators, columns)
    except Unreadable as error:
        if not cursor.header and any(line.undecodable for _, line in top):
            raise Unreadable(f"is not {lines.encoding}, so set `encoding`; it {error}") from None
        if not cursor.header:
            raise
        # Truncation may cut a row in two, so the first need not be whole.
        rows = [_split(line.text, cursor.separator) for _, line in top[:2]]
        known = set(map(normal_name, cursor.header))
        renamed = any(normal_name(cell) in known for row in rows for cell in row)
        if renamed or len(cursor.header) not in map(len, rows):
            raise
        return _layout_with_columns(cursor.separator, list(cursor.header), columns, "the header")


def _find_header(top: list[tuple[int, Line]], separators: str, named: list[RowField]) -> Layout:
    """The header is the first of the lines that have most of the named columns."""
    best: tuple[tuple[int, int], int, Line, str, list[str]] | None = None
    for number, line in top:
        splits = [(each, _split(line.text, each)) for each in separators]
        scores = [(sum(bool(n.places_in(c)) for n in named), sum(map(bool, c))) for _, c in splits]
        found, width = max(scores)
        # A title is one cell. With no name to look for, only the width tells it from a header.
        rank = (found, min(width, 2) if found else width)
        if best is None or rank > best[0]:
            best = (rank, number, line, *splits[scores.index((found, width))])
        if named and rank == (len(named), 2):
            break
    assert best
    _, number, line, separator, header = best
    while header and not header[-1]:
        header.pop()
    layout = _layout_with_columns(separator, header, named, f"line {number}")
    return replace(layout, start=line.end, lines=number)


def _layout_with_columns(
    separator: str, header: list[str], named: list[RowField], place: str
) -> Layout:
    keys = list(header)
    for each in named:
        places = each.places_in(header)
        if len(places) > 1:
            raise Unreadable(f"has {len(places)} columns named {shown(each.column)}; rename one")
        if not places:
            raise Unreadable(
                f"has no column {shown(each.column)}: {place} has {clip(', '.join(header))}; "
                "correct the name, set `separator`, or narrow `file`"
            )
        keys[places[0]] = each.column
    return Layout(separator, tuple(header), tuple(keys))


def _split(text: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=separator != " "))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def rows_of(lines: Lines, layout: Layout, give_up_before: int) -> Iterator[Row]:
    """The rows. A quote that opens before `give_up_before` and never closes is a stray one."""
    return _Table(lines, layout).rows(give_up_before) if layout.separator else _objects(lines)


def _objects(lines: Lines) -> Iterator[Row]:
    while line := lines.next():
        values, problem = None, _TOO_LONG if line.too_long else ""
        if not problem and line.text.strip():
            try:
                values = json.loads(line.text)
            except (ValueError, RecursionError):
                problem = "is not JSON"
            if not problem and not isinstance(values, dict):
                values, problem = None, "is not a JSON object"
        yield Row(values, problem, line.text, line.end, 1, line.finished, line.undecodable)


class _Table:
    def __init__(self, lines: Lines, layout: Layout) -> None:
        self._lines, self._separator, self._keys = lines, layout.separator, layout.keys
        self._header = [normal_name(name) for name in layout.header]
        self._first = {name.casefold() for name in layout.header[:1]}

    def rows(self, give_up_before: int) -> Iterator[Row]:
        start = 0
        while line := self._lines.next():
            if line.too_long:
                row = Row(None, _TOO_LONG, line.text, line.end, 1, line.finished)
            elif '"' in line.text:
                row = self._quoted(line, give_up=start < give_up_before)
            else:
                row = self._row(line.text.split(self._separator), [line])
            start = row.end
            yield row

    def _quoted(self, first: Line, give_up: bool) -> Row:
        used, problem = [first], "has a misplaced quote"

        def texts() -> Iterator[str]:
            nonlocal problem
            yield first.text
            size = len(first.text)
            while line := self._lines.next():
                used.append(line)
                if line.too_long or (size := size + len(line.text) + _LINE_OVERHEAD) > MAX_ROW:
                    problem = f"has a quoted cell that is never closed, or {_TOO_LONG}"
                    return
                yield line.text
            problem = _UNCLOSED

        spaced = self._separator != " "
        reader = csv.reader(
            texts(), delimiter=self._separator, skipinitialspace=spaced, strict=True
        )
        try:
            row = self._row(next(reader), used)
            if not row.problem or len(used) == 1 or not (row.finished or give_up):
                return row
        except csv.Error:
            still_open = problem == _UNCLOSED or (len(used) > 1 and not used[-1].finished)
            if still_open and (len(used) == 1 or not give_up):
                return Row(None, problem, first.text, used[-1].end, len(used), False)
        # A stray quote must not swallow the rows after it.
        self._lines.again.extendleft(reversed(used[1:]))
        cells = first.text.split(self._separator)
        if not any(cell.count('"') % 2 for cell in cells):  # plain TSV does not escape quotes
            cells = [re.sub(r'^\s*"([^"]*)"\s*$', r"\1", cell) for cell in cells]
            return self._row(cells, [first])
        return Row(None, problem, first.text, first.end, 1, first.finished, first.undecodable)

    def _row(self, cells: list[str], lines: list[Line]) -> Row:
        cells, width = list(map(str.strip, cells)), len(self._keys)
        values, problem = None, ""
        if any(cells) and not (
            cells[0].casefold() in self._first
            and list(map(normal_name, cells[:width])) == self._header
        ):
            if len(cells) == width or (len(cells) > width and not any(cells[width:])):
                values = dict(zip(self._keys, cells, strict=False))
            else:
                problem = f"has {len(cells)} of the header's {width} cells"
        last, undecodable = lines[-1], any(line.undecodable for line in lines)
        return Row(values, problem, lines[0].text, last.end, len(lines), last.finished, undecodable)
