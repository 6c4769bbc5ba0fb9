"""How a file's rows are written: its format, its separator and its header."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from watcher.base.text import clip, shown
from watcher.kinds.log.evidence import Cursor, Unreadable
from watcher.kinds.log.fields import RowField, normal_name
from watcher.kinds.log.lines import Line, Lines
from watcher.kinds.log.settings import LogProbe

_HEADER_WITHIN = 50
FIELDS = re.compile(r"#\s?fields(?::\s*|\t)(.+)", re.IGNORECASE)
"""The header of a W3C log, as IIS, Exchange and CloudFront write it, or of Zeek's."""
_QUOTED = r'"((?:[^"\\]|\\.)*+)"'
ACCESS_LINE = re.compile(
    r"(?:\S{1,300}:\d+ )?(\S{1,300}) \S{1,200} (.{1,200}?) \[(\d\d/\w{3}/\d{4}:[^\]]{1,30})\] "
    rf"{_QUOTED} (\d{{3}}|-) (\d+|-)(?: {_QUOTED} {_QUOTED})?(?!\S)"
)
"""The common and combined formats of nginx and Apache, with or without a host before them."""
_ACCESS_COLUMNS = """remote_addr remote_user time_local request status body_bytes_sent http_referer
    http_user_agent request_method request_uri"""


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
    has_directives: bool = False
    """Lines that begin with `#` are no rows, and may name new columns."""
    is_access_log: bool = False


def layout_of(
    lines: Lines,
    probe: LogProbe,
    named: Sequence[RowField],
    cursor: Cursor,
    *,
    settled: bool,
    at_the_end: bool,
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
    texts = [line.text for _, line in top]
    if any(map(FIELDS.match, texts)):
        later = (line.text for line in iter(lines.next, None))
        return _with_directives(top, probe, columns, cursor, later if at_the_end else None)
    if all(text.startswith("#") for text in texts) and not settled:
        return None
    if not probe.format and any(map(ACCESS_LINE.match, texts[:2])):  # the first may be cut
        layout = _layout_with_columns(" ", _ACCESS_COLUMNS.split(), columns, "an access log")
        return replace(layout, is_access_log=True)
    try:
        layout = _find_header(top, separators, columns)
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
    if cursor.offset and are_the_same_columns(cursor.header, layout.header):
        keys = keys_of(cursor.header, columns, "the header")
        return replace(layout, header=cursor.header, keys=keys)
    return layout


def are_the_same_columns(names: Iterable[str], others: Iterable[str]) -> bool:
    """In any order: exports that were joined may differ in that."""
    return sorted(map(normal_name, names)) == sorted(map(normal_name, others))


def _with_directives(
    top: list[tuple[int, Line]],
    probe: LogProbe,
    named: list[RowField],
    cursor: Cursor,
    later: Iterable[str] | None,
) -> Layout:
    """The columns are the cursor's, the first, or the last if the `later` lines are given."""
    texts = [line.text for _, line in top]
    headers = [found[1] for found in map(FIELDS.match, chain(texts, later or ())) if found]
    # CloudFront has spaces in its header, and tabs in its rows.
    row = next((text for text in texts if not text.startswith("#")), "")
    separator = probe.separator or ("\t" if "\t" in row else _separator_of(headers[0]))
    header = names_in(headers[0 if later is None else -1])
    number, line = next(each for each in top if FIELDS.match(each[1].text))
    start = line.end
    if cursor.header and (cursor.offset or not texts[0].startswith("#")):
        header, number, start = list(cursor.header), 0, 0
    layout = _layout_with_columns(separator, header, named, "#Fields")
    return replace(layout, start=start, lines=number, has_directives=True)


def _separator_of(fields: str) -> str:
    return next((each for each in "\t," if each in fields), " ")


def names_in(fields: str) -> list[str]:
    return [name for name in _split(fields.strip(), _separator_of(fields)) if name]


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
    separator: str, header: list[str], named: Sequence[RowField], place: str
) -> Layout:
    return Layout(separator, tuple(header), keys_of(header, named, place))


def keys_of(header: Sequence[str], named: Sequence[RowField], place: str) -> tuple[str, ...]:
    """The header, with the named columns spelt as in the settings. Each must be there once."""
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
    return tuple(keys)


def _split(text: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=separator != " "))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]
