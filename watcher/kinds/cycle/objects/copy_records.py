"""Decides which records the copies of a cycle's object get, and whether they may be deleted.

A copy is ours only if our own requests explain it: a create that we repeated, or an agent that we
asked. Any other copy may be someone else's work, so it is listed and left alone.
"""

from collections.abc import Iterator, Mapping

from pydantic import JsonValue

from watcher.kinds.cycle.copies import Duplicate
from watcher.kinds.cycle.marked_rows import Row
from watcher.kinds.cycle.objects.layout import ObjectLayout
from watcher.kinds.cycle.objects.record import CopyFound, LostAmongCopies, ObjectEvent
from watcher.kinds.cycle.replies import id_in_rows
from watcher.kinds.cycle.settings import CycleProbe
from watcher.model.debt import MAIN, CopyKind, Debt
from watcher.transports.base import Aim

MOST_COPIES = 20
"""Further copies get no record of their own. A list that shows them keeps the first one listed."""


def copies_on_record(probe: CycleProbe, debt: Debt) -> dict[str, str]:
    """Return the key of each copy, by its id as a list would show it."""
    layout = probe.layouts[MAIN]
    return {
        id_in_rows(probe, layout, record.place[str(layout.id_name)]): key
        for key, record in debt.objects.items()
        if record.copy and layout.id_name in record.place
    }


def our_rows(
    probe: CycleProbe, debt: Debt, with_our_text: list[Row], *, is_sweep: bool
) -> list[Row]:
    """Return the rows that our own requests explain, and that can be addressed."""
    layout, original = probe.layouts[MAIN], debt.objects[MAIN]
    known = {row.id for row in with_our_text} | copies_on_record(probe, debt).keys()
    if own_id := _own_id(probe, debt):
        known.add(own_id)
    # An agent has finished by the time that it answers, so a later copy is a person's.
    is_too_late = layout.is_by_agent and is_sweep and own_id is not None
    if not original.possible_copies or is_too_late or len(known) > 1 + original.possible_copies:
        return []
    return [row for row in with_our_text if layout.ids <= row.captures.keys()]


def id_for_the_original(probe: CycleProbe, debt: Debt, ours: list[Row]) -> dict[str, JsonValue]:
    """If create gave no id, any object of ours can stand for the original."""
    if probe.ids <= debt.values.keys():
        return {}
    on_record = copies_on_record(probe, debt)
    return next((row.captures for row in ours if row.id not in on_record), {})


def copies_found(
    probe: CycleProbe, debt: Debt, duplicate: Duplicate, ours: list[Row]
) -> Iterator[ObjectEvent]:
    """Yield an event for each copy that is new, or that has only now been shown to be ours."""
    layout, own_id = probe.layouts[MAIN], _own_id(probe, debt)
    if own_id is None:
        # The original's record stands for all of them. Unless the marker is its very address, a
        # delete could later reach whichever of them is left.
        could_reach_a_copy = bool(layout.ids) or layout.last_removal.aim is Aim.QUERY
        find_will_tell = debt.objects[MAIN].possible_copies and duplicate.reader.name != "find"
        if could_reach_a_copy and not (ours or find_will_tell):
            yield LostAmongCopies(MAIN)
        return
    keys = copies_on_record(probe, debt)
    for row in (row for row in duplicate.rows if row.id != own_id):
        ids = row.captures or {str(layout.id_name): row.id}
        if row.id in keys:
            if row in ours and debt.objects[keys[row.id]].copy is CopyKind.UNEXPLAINED:
                yield copy_with(layout, keys[row.id], row.id, ids, CopyKind.OURS)
        elif len(keys) < MOST_COPIES:
            keys[row.id] = key_of_copy(len(keys) + 1)
            kind = CopyKind.OURS if row in ours else CopyKind.UNEXPLAINED
            yield copy_with(layout, keys[row.id], row.id, ids, kind)


def _own_id(probe: CycleProbe, debt: Debt) -> str | None:
    layout = probe.layouts[MAIN]
    value = debt.values.get(layout.id_name or "")
    return None if value is None else id_in_rows(probe, layout, value)


def key_of_copy(number: int) -> str:
    return f"{MAIN}#copy{number}"


def copy_with(
    layout: ObjectLayout, key: str, id_in_lists: str, ids: Mapping[str, JsonValue], kind: CopyKind
) -> CopyFound:
    return CopyFound(key, dict(ids), id_in_lists, kind, may_be_an_edit=layout.may_be_an_edit)
