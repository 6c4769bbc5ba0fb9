"""Broken copies of a pass, in which a message never arrives, or arrives twice."""

import json
from collections.abc import Iterator
from dataclasses import replace

from watcher.checks.mutation.defect import Defect, each_page, shifted
from watcher.kinds.cycle.contents import outermost_lists
from watcher.kinds.cycle.deliveries.verdicts import Watch, watches_in
from watcher.kinds.cycle.evidence import CycleEvidence
from watcher.kinds.cycle.settings import CycleProbe
from watcher.model.evidence import Reply, Role, Visit, parse_json
from watcher.transports.inbox import INBOX


def delivery_defects(probe: CycleProbe, evidence: CycleEvidence) -> Iterator[Defect[CycleEvidence]]:
    visits = [visit for visit in evidence.visits if visit.role is not Role.CLEANUP]
    for watch in watches_in(probe, visits):
        tally, what = (
            watch.tally,
            f"{watch.name}: the {watch.noun} after {watch.tally.wanted.after}",
        )
        if tally.first_complete is None:
            continue
        before, complete = tally.before.visit, tally.first_complete.visit
        at_the_deadline = shifted(
            before, tally.acknowledged + tally.wanted.within - before.began + 1
        )
        yield Defect(f"{what} never arrives", _only(evidence, watch, at_the_deadline), basic=True)
        if watch.step.transport is INBOX:
            doubled = replace(complete, exchanges=complete.exchanges * 2)
        else:
            doubled = each_page(complete, _with_lists_doubled)
        yield Defect(f"{what} arrives twice", _only(evidence, watch, doubled), basic=True)


def _only(evidence: CycleEvidence, watch: Watch, read: Visit) -> CycleEvidence:
    """Return the evidence with this read as the first after the write. It decides by itself."""
    first = watch.tally.counts[0].visit
    return replace(evidence, visits=tuple(read if v is first else v for v in evidence.visits))


def _with_lists_doubled(reply: Reply) -> Reply:
    document = parse_json(reply.structured or reply.text)
    for items in list(outermost_lists(document)):
        items *= 2
    return replace(reply, body=json.dumps(document).encode(), structured=None)
