"""Judging whether a cycle's create made more objects than one."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import dropwhile, takewhile
from typing import Any

from watcher.base.text import counted, first_names
from watcher.checks.mutation.defect import Defect, each_page, with_visit
from watcher.kinds.cycle.contents import nodes_of
from watcher.kinds.cycle.copies import Census, Duplicate
from watcher.kinds.cycle.evidence import CycleEvidence
from watcher.kinds.cycle.objects.layout import ObjectLayout
from watcher.kinds.cycle.objects.messages import request_line
from watcher.kinds.cycle.repeats import REPEATED_CREATE
from watcher.kinds.cycle.rows import marked_leaves
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import marker_of, shows_marker
from watcher.kinds.cycle.writes import ids_given_by
from watcher.model.debt import MAIN
from watcher.model.evidence import NOT_JSON, Reply, Visit, parse_json
from watcher.model.reasons import Reason
from watcher.model.verdict import Check, Fault, fault

CHECK = "objects made by create"


@dataclass(frozen=True)
class Duplication:
    """The fault of a create that made too many objects."""

    fault: Fault
    check: Check
    write: Visit
    """The last write before the copies were seen. Reads after it may show any of them."""


def duplication_in(probe: CycleProbe, visits: Sequence[Visit]) -> Duplication | None:
    """Return the evidence of the most objects, with the write before the first sign of a copy."""
    found = list(_signs(probe, visits))
    if not found:
        return None
    most = max(found, key=lambda sign: int(str(sign.check.observed)))
    return Duplication(most.fault, most.check, found[0].write)


def _signs(probe: CycleProbe, visits: Sequence[Visit]) -> Iterator[Duplication]:
    census, readers, write = Census(probe), probe.layouts[MAIN].readers, None
    if sign := _in_the_replies(probe, visits):
        yield sign
    for visit in visits:
        if visit.step in ("create", "update", "delete"):
            write = visit
        if visit.step == "update":
            census.note_update()
        reader = readers.get(visit.step)
        if write and reader and (duplicate := census.count(reader, visit)):
            yield _in_a_list(probe, duplicate, write)


def _in_the_replies(probe: CycleProbe, visits: Sequence[Visit]) -> Duplication | None:
    creates = [visit for visit in visits if visit.step in ("create", REPEATED_CREATE)]
    ids = list(ids_given_by(probe, creates)) if len(creates) > 1 else []
    if len(ids) < 2:
        return None
    message = (
        f"{_what_made(probe, len(ids))}: the replies gave the ids {first_names(ids)}. "
        f"{_advice(probe, None)}"
    )
    create = next(visit for visit in creates if visit.step == "create")
    found = fault(Reason.DUPLICATED, message, create)
    return Duplication(found, Check(CHECK, False, 1, len(ids)), create)


def _in_a_list(probe: CycleProbe, duplicate: Duplicate, write: Visit) -> Duplication:
    reader, count = duplicate.reader, len(duplicate.ids)
    where = f"{reader.name} ({request_line(duplicate.visit)})"
    message = (
        f"{_what_made(probe, count)}: {where} shows the watcher's text under the ids "
        f"{first_names(duplicate.ids)}. {_advice(probe, reader.name)}"
    )
    check = Check(CHECK, False, reader.step.count or 1, count)
    return Duplication(fault(Reason.DUPLICATED, message, duplicate.visit), check, write)


def _what_made(probe: CycleProbe, count: int) -> str:
    create, objects = probe.steps["create"], counted(count, "object")
    if create.repeat > 1:
        how = "at once" if create.together else "in a row"
        return f"the same create, sent {create.repeat} times {how}, made {objects}"
    if probe.layouts[MAIN].is_by_agent:
        return f"the agent was asked for one object, and made {count}"
    return f"one create made {objects}"


def _advice(probe: CycleProbe, reader: str | None) -> str:
    create = probe.steps["create"]
    if create.repeat > 1:
        race = ", also while the first is still under way" if create.together else ""
        return f"Check that the server recognises a repeated request{race}"
    if probe.layouts[MAIN].is_by_agent:
        return "Check whether the agent retries its tool calls"
    return (
        "Look for a proxy or a queue that retries writes. If several are expected, as for "
        f"translations, give {reader} a `count`"
    )


def about_one_object(probe: CycleProbe) -> str:
    """Return what a pass adds to its summary if copies were counted on purpose."""
    create = probe.steps["create"]
    if create.repeat > 1:
        how = "at once" if create.together else "in a row"
        return f"the same create, sent {create.repeat} times {how}, made no duplicate"
    return "the agent's object was there, with no duplicate" if probe.is_by_agent else ""


def with_a_copy(probe: CycleProbe, evidence: CycleEvidence) -> Defect[CycleEvidence] | None:
    """Return a pass in which a list shows too many objects, if any list could show that."""
    layout, name = probe.layouts[MAIN], "create makes the object twice"
    after_create = dropwhile(lambda visit: visit.step != "create", evidence.visits)
    for visit in takewhile(lambda visit: visit.step not in ("update", "delete"), after_create):
        reader = layout.readers.get(visit.step)
        if reader and not reader.by_address and shows_marker(visit):
            copied = partial(_with_copied_rows, layout, marker_of(visit), reader.step.count or 1)
            broken = with_visit(evidence, visit, each_page(visit, copied))
            if duplication_in(probe, broken.visits):
                return Defect(name, broken, basic=True)
    if probe.counts_copies:
        why = "find lists no text in which a copy could be recognised, so copies are not counted"
        return Defect(why, None, bars_proof=True)
    return None


def _with_copied_rows(layout: ObjectLayout, marker: str, copies: int, reply: Reply) -> Reply:
    """Return the reply with more rows like the one that holds the marker, under other ids."""
    if reply.json is NOT_JSON:
        return reply
    document = parse_json(reply.structured or reply.text)
    for node in nodes_of(document):
        items = node if isinstance(node, list) else []
        row = next((i for i in items if isinstance(i, dict) and marked_leaves(i, [marker])), None)
        if row:
            items += [_renamed(row, layout.id_fields, number) for number in range(copies)]
            break
    return replace(reply, body=json.dumps(document).encode(), structured=None)


def _renamed(row: dict[str, Any], id_fields: Collection[str], number: int) -> dict[str, Any]:
    return {
        key: _renamed(value, id_fields, number)
        if isinstance(value, dict)
        else (f"copy-{number}" if key in id_fields else value)
        for key, value in row.items()
    }
