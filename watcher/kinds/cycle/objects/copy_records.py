"""Decides which records the copies of a cycle's object get, and whether they may be deleted.

A copy is ours only if our own requests explain it: a create that we repeated, or an agent that we
asked. Any other copy may be someone else's work, so it is listed and left alone.
"""

from collections.abc import Iterator, Mapping

from pydantic import JsonValue

from watcher.kinds.cycle.copies import Duplicate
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


def are_ours(probe: CycleProbe, debt: Debt, duplicate: Duplicate) -> bool:
    known = {*duplicate.ids, *copies_on_record(probe, debt)}
    return duplicate.are_alike and len(known) <= 1 + debt.objects[MAIN].possible_copies


def id_for_the_original(
    probe: CycleProbe, debt: Debt, duplicate: Duplicate
) -> dict[str, JsonValue] | None:
    """If create gave no id and all the copies are ours, any of them can stand for the original."""
    ids, first = probe.layouts[MAIN].ids, duplicate.rows[0]
    is_needed = not ids <= debt.values.keys()
    is_known = ids <= first.captures.keys() and first.id not in copies_on_record(probe, debt)
    return first.captures if is_needed and is_known and are_ours(probe, debt, duplicate) else None


def copies_found(probe: CycleProbe, debt: Debt, duplicate: Duplicate) -> Iterator[ObjectEvent]:
    """Yield an event for each copy that is new, or that has only now been shown to be ours."""
    layout = probe.layouts[MAIN]
    if layout.id_name not in debt.values:
        # The original's record stands for all of them. Unless the marker is its very address, a
        # delete could later reach whichever of them is left.
        could_reach_a_copy = bool(layout.ids) or layout.last_removal.aim is Aim.QUERY
        if could_reach_a_copy and not are_ours(probe, debt, duplicate):
            yield LostAmongCopies(MAIN)
        return
    own_id = id_in_rows(probe, layout, debt.values[str(layout.id_name)])
    keys, is_explained = copies_on_record(probe, debt), are_ours(probe, debt, duplicate)
    for row in (row for row in duplicate.rows if row.id != own_id):
        is_ours = is_explained and layout.ids <= row.captures.keys()
        ids = row.captures or {str(layout.id_name): row.id}
        if row.id in keys:
            if is_ours and debt.objects[keys[row.id]].copy is CopyKind.UNEXPLAINED:
                yield copy_with(layout, keys[row.id], row.id, ids, CopyKind.OURS)
        elif len(keys) < MOST_COPIES:
            keys[row.id] = key_of_copy(len(keys) + 1)
            kind = CopyKind.OURS if is_ours else CopyKind.UNEXPLAINED
            yield copy_with(layout, keys[row.id], row.id, ids, kind)


def key_of_copy(number: int) -> str:
    return f"{MAIN}#copy{number}"


def copy_with(
    layout: ObjectLayout, key: str, id_in_lists: str, ids: Mapping[str, JsonValue], kind: CopyKind
) -> CopyFound:
    return CopyFound(key, dict(ids), id_in_lists, kind, may_be_an_edit=layout.may_be_an_edit)
