"""Judging the readers with `delivered`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from watcher.base.text import counted
from watcher.base.time import spoken
from watcher.checks.expect import Finding
from watcher.kinds.cycle.deliveries.counting import Count, Standing, Tally, count_in
from watcher.kinds.cycle.objects.messages import request_line
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.steps import WRITES, CycleStep
from watcher.kinds.polling import done_of
from watcher.model.evidence import Visit
from watcher.model.reasons import Reason
from watcher.model.verdict import Check, fault
from watcher.transports.inbox import INBOX


@dataclass(frozen=True)
class Watch:
    """One reader's reads around one write, up to the one that decided."""

    name: str
    step: CycleStep
    tally: Tally
    standing: Standing

    @property
    def noun(self) -> str:
        return "webhook" if self.step.transport is INBOX else "message"


def watches_in(probe: CycleProbe, visits: Sequence[Visit]) -> Iterator[Watch]:
    writes = [index for index, visit in enumerate(visits) if visit.step in WRITES]
    for start, end in zip(writes, [*writes[1:], len(visits)], strict=False):
        write, later = visits[start], visits[start:end]
        acknowledged = max(v.ended for v in later if v is write or v.step == done_of(write.step))
        for name, step in probe.deliveries.items():
            earlier = [visit for visit in visits[:start] if visit.step == name]
            if earlier and step.delivered and step.delivered.after == write.step:
                tally = Tally(step.delivered, count_in(step, earlier[-1]), acknowledged, [])
                yield _watch(name, step, tally, [visit for visit in later if visit.step == name])


def _watch(name: str, step: CycleStep, tally: Tally, reads: Sequence[Visit]) -> Watch:
    if tally.before.error:
        return Watch(name, step, replace(tally, counts=[tally.before]), Standing.UNKNOWN)
    counts, standing = list[Count](), Standing.WAITING
    tally = replace(tally, counts=counts)
    for visit in reads:
        is_a_repeat = visit.alike and counts
        counts.append(replace(counts[-1], visit=visit) if is_a_repeat else count_in(step, visit))
        if (standing := tally.standing) is not Standing.WAITING:
            break
    return Watch(name, step, tally, standing)


def finding_of(watch: Watch) -> Finding:
    tally, wanted = watch.tally, watch.tally.wanted
    if watch.standing in (Standing.WAITING, Standing.UNKNOWN):
        return Finding(None, tally.counts[-1].error if watch.standing is Standing.UNKNOWN else None)
    last = tally.counts[-1]
    name = f"{watch.name}: {watch.noun}s after {wanted.after}"
    check = Check(name, watch.standing is Standing.DELIVERED, wanted.count, tally.new_in(last))
    if watch.standing is Standing.MISSING:
        return Finding(check, fault(Reason.NOT_DELIVERED, _about_missing(watch), last.visit))
    if watch.standing is Standing.TOO_MANY:
        return Finding(check, fault(Reason.DUPLICATED, _about_too_many(watch), last.visit))
    return Finding(check, None)


def _about_missing(watch: Watch) -> str:
    wanted, last = watch.tally.wanted, watch.tally.counts[-1]
    arrived = watch.tally.new_in(last)
    what = f"only {arrived} of {wanted.count} {watch.noun}s" if arrived > 0 else f"no {watch.noun}"
    message = f"{watch.name} got {what} within {spoken(wanted.within)} of {wanted.after}"
    if last.misfit:
        return f"{message}. One that held the marker does not fit `present`: {last.misfit}"
    if watch.step.transport is INBOX:
        return (
            f"{message}, though the watcher was listening all the time. Check the sender's log of "
            "deliveries, and that its body holds the marker"
        )
    return f"{message}, according to {request_line(last.visit)}. Check the sender's queue"


def _about_too_many(watch: Watch) -> str:
    tally, last = watch.tally, watch.tally.counts[-1]
    arrived = counted(tally.new_in(last), watch.noun)
    return (
        f"{watch.name} got {arrived} within {spoken(last.visit.ended - tally.acknowledged)} of one "
        f"{tally.wanted.after}, and expected {tally.wanted.count}. Look for a sender that retries. "
        "If they are about different events, use `present` to say which of them count"
    )


def remark_on(watch: Watch) -> str:
    tally, wanted = watch.tally, watch.tally.wanted
    if watch.standing is not Standing.DELIVERED or tally.first_complete is None:
        return ""
    took = spoken(tally.first_complete.visit.ended - tally.acknowledged)
    remark = f"{watch.name} got {counted(wanted.count, watch.noun)} within {took} of {wanted.after}"
    return remark + (f", and no more in the next {spoken(wanted.hold)}" if wanted.hold else "")


def unwatched(probe: CycleProbe, watches: Sequence[Watch]) -> list[str]:
    """Return the readers that were not read until they decided."""
    waiting = {watch.name for watch in watches if watch.standing is Standing.WAITING}
    return sorted(waiting | probe.deliveries.keys() - {watch.name for watch in watches})
