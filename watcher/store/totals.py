"""Daily totals: what is left of runs once they are pruned, enough for every share in a review."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, cast

from pydantic_core import from_json
from sqlalchemy import Connection, Table, func, select, text

from watcher.kinds.table import KINDS
from watcher.model.reasons import Cause, Layer
from watcher.model.traits import Record, Trait
from watcher.store.tables import daily_slots, daily_totals, runs

DAY = 86400
_BREAKS, _UNCLASSIFIED = Trait.BREAKS.value, Trait.UNCLASSIFIED.value
_MEASURED, _STALE, _UNMEASURED = Trait.MEASURED.value, Trait.STALE.value, Trait.UNMEASURED.value
LEFT_A_READER_ALONE = runs.c.record.contains('"unmeasured":true')
"""The one thing that can set a pass apart from the others of its kind."""
_OF_LAYER = dict.fromkeys(Layer, _BREAKS) | {Layer.PROBE: 0, Layer.UNKNOWN: _BREAKS | _UNCLASSIFIED}


class Sort(NamedTuple):
    """What runs that count alike have in common."""

    probe: str
    outcome: str
    traits: int


class Spread(NamedTuple):
    """Events of which the first and the last are known. Those between are taken as even."""

    events: int
    first_at: float
    last_at: float

    def before(self, moment: float) -> int:
        if moment <= self.first_at or moment > self.last_at:
            return self.events if moment > self.last_at else 0
        share = (moment - self.first_at) / (self.last_at - self.first_at)
        return math.ceil(round(share * (self.events - 1), 6)) or 1

    def within(self, since: float, until: float) -> int:
        return self.before(until) - self.before(since)

    def moments(self) -> list[float]:
        step = (self.last_at - self.first_at) / max(1, self.events - 1)
        return [self.first_at + index * step for index in range(self.events - 1)] + [self.last_at]


def parse_record(record: str) -> Record:
    try:
        found = from_json(record)
    except ValueError:  # twice as fast, but it refuses half a surrogate pair
        found = json.loads(record)
    return cast(Record, found)


def traits_of(record: Record) -> int:
    """The `Trait`s of a run that did not pass, as a plain number: flags are slow to combine."""
    kind = KINDS.get(record["kind"])
    traits = kind.traits(record) if kind else 0
    for fault in record["faults"]:
        if fault["fails"]:
            traits |= _OF_LAYER[fault["layer"]]
    for window in record["windows"]:
        if window.get("unmeasured"):
            traits |= _UNMEASURED
        elif window["stale_reads"]:
            traits |= _MEASURED | _STALE
        elif window["max_seconds"] is not None:  # else errors hid it
            traits |= _MEASURED
    return traits & ~_UNMEASURED if traits & _STALE else traits


def slots_of(record: Record, started_at: float) -> Iterator[tuple[Cause, float]]:
    """A job's slots that a run found unmet. Those that it only counted are spread evenly."""
    kind = KINDS.get(record["kind"])
    for cause, count, slots in kind.unmet_slots(record) if kind else ():
        if unlisted := count - len(slots):
            step = (slots[-1] - slots[0]) / max(1, len(slots) - 1)
            last = min(started_at, slots[-1] + unlisted * step)
            slots += Spread(unlisted + 1, slots[-1], last).moments()[1:]
        yield from ((cause, slot) for slot in slots)


def add_runs(connection: Connection, counted: Iterable[tuple[Sort, str, str, float]]) -> None:
    """Add runs to the totals, each with its reason, its layer and when it started."""
    keyed = (((*sort, reason, layer), at) for sort, reason, layer, at in counted)
    _add(connection, daily_totals, "runs", (*Sort._fields, "reason", "layer"), keyed)


def add_slots(connection: Connection, slots: Iterable[tuple[str, Cause, float]]) -> None:
    keyed = (((probe, cause.value), at) for probe, cause, at in slots)
    _add(connection, daily_slots, "slots", ("probe", "cause"), keyed)


def _add(
    connection: Connection,
    table: Table,
    counter: str,
    names: tuple[str, ...],
    events: Iterable[tuple[tuple[object, ...], float]],
) -> None:
    groups: defaultdict[tuple[object, ...], list[float]] = defaultdict(list)
    for values, at in events:
        groups[*values, int(at // DAY)].append(at)
    key, name = (*names, "day"), table.name
    columns = (*key, counter, "first_at", "last_at")
    rows = [
        dict(zip(columns, (*values, len(times), min(times), max(times)), strict=True))
        for values, times in groups.items()
    ]
    ends = (
        f"{end} = CASE WHEN {name}.{end} {beyond} excluded.{end} "
        f"THEN {name}.{end} ELSE excluded.{end} END"
        for end, beyond in (("first_at", "<"), ("last_at", ">"))
    )
    # One statement for all: a full database is pruned as fast as runs come in.
    add = text(
        f"INSERT INTO {name} ({', '.join(columns)}) VALUES (:{', :'.join(columns)}) "
        f"ON CONFLICT ({', '.join(key)}) DO UPDATE "
        f"SET {counter} = {name}.{counter} + excluded.{counter}, {', '.join(ends)}"
    )
    if rows:
        connection.execute(add, rows)


def _summed(
    connection: Connection, names: Iterable[str], since: float, until: float
) -> Iterator[tuple[list[Any], int, bool]]:
    """Pruned runs by these columns, and whether they are of a day that the period's edge cuts."""
    total, first, last = daily_totals.c, int(since // DAY), math.ceil(until / DAY) - 1
    by = [total[name] for name in names]
    whole = (total.first_at >= since) & (total.last_at < until)
    summed = select(*by, func.sum(total.runs)).where(total.day.between(first, last), whole)
    for *values, count in connection.execute(summed.group_by(*by)):
        yield values, int(count), False
    if since % DAY or until % DAY:
        spreads = select(*by, total.runs, total.first_at, total.last_at)
        cut = spreads.where(total.day.in_([first, last]), ~whole)
        for *values, in_all, first_at, last_at in connection.execute(cut):
            if count := Spread(in_all, first_at, last_at).within(since, until):
                yield values, count, True


def runs_between(
    connection: Connection, since: float, until: float
) -> Iterator[tuple[Sort, int, bool]]:
    """Pruned runs by sort, and whether their number is an estimate."""
    found = _summed(connection, Sort._fields, since, until)
    return ((Sort(*values), count, cut) for values, count, cut in found)


def outcomes_between(connection: Connection, since: float, until: float) -> Counter[str]:
    found: Counter[str] = Counter()
    for (outcome,), count, _ in _summed(connection, ["outcome"], since, until):
        found[outcome] += count
    return found


def failures_between(
    connection: Connection, since: float, until: float
) -> Iterator[tuple[str, str, float]]:
    """Yield the probe, the reason and the latest time of each day's pruned failures."""
    total = daily_totals.c
    days = total.day.between(int(since // DAY), int(until // DAY))
    for row in connection.execute(select(daily_totals).where(days, total.outcome == "fail")):
        if row.traits & _BREAKS and Spread(row.runs, row.first_at, row.last_at).within(
            since, until
        ):
            yield row.probe, row.reason, min(row.last_at, until)


def slots_between(
    connection: Connection, since: float, until: float
) -> Iterator[tuple[str, Cause, float]]:
    days = daily_slots.c.day.between(int(since // DAY), int(until // DAY))
    for row in connection.execute(select(daily_slots).where(days)):
        for slot in Spread(row.slots, row.first_at, row.last_at).moments():
            if since <= slot < until:
                yield row.probe, Cause(row.cause), slot
