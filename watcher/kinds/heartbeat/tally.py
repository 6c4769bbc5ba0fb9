"""Going through signals and deadlines in order of time, so that each slot is judged once."""

from dataclasses import dataclass, field, replace
from typing import Any

from watcher.checks.expect import Finding, examine
from watcher.kinds.heartbeat.memory import (
    HeartbeatEvidence,
    HeartbeatMemory,
    Started,
    slot_opens_at,
    slots_of,
)
from watcher.kinds.heartbeat.settings import HeartbeatProbe
from watcher.model.evidence import Visit, visit_with_body
from watcher.model.reasons import Reason
from watcher.model.signals import Event, Signal
from watcher.model.verdict import fault

MAX_LISTED = 1000
_MAX_SLOTS_IN_ONE_RUN = 1_000_000
_MAX_STARTED = 100
_MOMENT = 1e-6


@dataclass
class SlotCount:
    """A count of slots, with the first thousand and the last."""

    count: int = 0
    listed: list[float] = field(default_factory=list)
    last: float = 0.0

    def add(self, slot: float) -> None:
        self.count, self.last = self.count + 1, slot
        if len(self.listed) < MAX_LISTED:
            self.listed.append(slot)


@dataclass(frozen=True)
class Finish:
    """A signal that ends a run of the job, with its slot and the findings of `expect`."""

    signal: Signal
    slot: float
    findings: list[Finding]
    started: Started | None = None


class SlotTally:
    """What happened between a memory and the time up to which signals are known."""

    def __init__(self, probe: HeartbeatProbe, evidence: HeartbeatEvidence) -> None:
        self.memory: HeartbeatMemory = evidence.memory
        self.missed, self.unobserved = SlotCount(), SlotCount()
        self.blind = False
        """Two slots in a row were unobserved."""
        self.finishes: list[Finish] = []
        self.overruns: list[Started] = []
        self.more = False
        """It stopped early, so that what follows gets a verdict of its own."""
        self._probe, self._evidence = probe, evidence
        self._rejected: dict[float, Finish] = {}
        """Files that fail `expect`. They may be half written, so they count at the deadline."""
        self._go_through()

    @property
    def has_news(self) -> bool:
        return bool(self.missed.count or self.unobserved.count or self.finishes or self.overruns)

    def _remember(self, **changes: Any) -> None:
        self.memory = replace(self.memory, **changes)

    def _go_through(self) -> None:
        evidence, until = self._evidence, self._evidence.heard.until
        one_by_one = not self._probe.file and not evidence.audit
        for signal in (*evidence.heard.pings, *(f for f in evidence.written if f.at <= until)):
            self._pass_time(signal.at - _MOMENT)
            self.more |= one_by_one and self.has_news
            if self.more:
                return
            if signal.file:
                self._take_file(signal)
            else:
                self._take_ping(signal)
        if one_by_one and self.has_news:
            self.more = True
        else:
            self._pass_time(until)
            self.more |= evidence.heard.more

    def _pass_time(self, until: float) -> None:
        memory, probe = self.memory, self._probe
        late = [each for each in memory.started if not each.overran and each.limit <= until]
        self.overruns += late
        started = tuple(replace(s, overran=True) if s in late else s for s in memory.started)
        judged, in_a_row, recent = memory.judged, memory.unobserved, memory.recent
        for slot in slots_of(probe, memory.anchor).between(judged, until - probe.grace):
            if self.missed.count + self.unobserved.count >= _MAX_SLOTS_IN_ONE_RUN:
                self.more = True
                break
            judged = slot
            if slot in memory.claimed:
                in_a_row = 0
            elif slot in self._rejected:
                self.finishes.append(self._rejected.pop(slot))
                # No longer new, so that it cannot stand for the next period too.
                recent = tuple(sorted({*recent, self.finishes[-1].signal.at})[-3:])
                in_a_row = 0
            elif self._could_be_seen(slot):
                self.missed.add(slot)
                in_a_row = 0
            else:
                self.unobserved.add(slot)
                in_a_row += 1
                self.blind |= in_a_row >= 2
        claimed = tuple(slot for slot in memory.claimed if slot > judged)
        self._remember(
            judged=judged, claimed=claimed, started=started, unobserved=in_a_row, recent=recent
        )

    def _could_be_seen(self, slot: float) -> bool:
        probe, deadline = self._probe, slot + self._probe.grace
        listened = self._evidence.heard.listened
        if probe.file:
            rewritten = probe.single_file and any(f.at > deadline for f in self._evidence.written)
            # A daemon that was up looked at the file when the deadline came.
            watching = not self._evidence.audit and any(
                s.began_at <= deadline <= s.ended_at for s in listened
            )
            return watching or not rewritten
        earlier = [each.ended_at for each in listened if each.began_at < deadline]
        return bool(earlier) and (max(earlier) >= slot or max(earlier) > slot_opens_at(probe, slot))

    def _slot_for(self, moment: float) -> float:
        """The latest slot whose window has opened."""
        probe, memory = self._probe, self.memory
        if probe.every:
            return slots_of(probe, memory.anchor).next(memory.judged)
        following = probe.schedule.next(moment)
        has_opened = moment >= slot_opens_at(probe, following)
        return following if has_opened else probe.schedule.latest(moment)

    def _claim(self, slot: float) -> None:
        if slot > self.memory.judged and slot not in self.memory.claimed:
            self._remember(claimed=(*self.memory.claimed, slot))

    def _take_ping(self, ping: Signal) -> None:
        probe = self._probe
        self._remember(last_number=ping.number)
        if ping.event is Event.LOG:
            return
        slot, running = self._slot_for(ping.at), self.memory.started
        if ping.event is Event.START:
            limit = (slot if slot > self.memory.judged else ping.at) + probe.grace
            limit = ping.at + probe.max_duration if probe.max_duration else limit
            # An earlier start stays until it has overrun: a job that keeps dying must be seen.
            kept = [each for each in running if not (each.overran and each.rid == ping.rid)]
            begun = Started(ping.at, ping.rid, slot, limit)
            self._remember(started=(*kept[:_MAX_STARTED], begun))
            self._claim(slot)
            return
        fitting = [each for each in running if ping.rid is None or each.rid in (ping.rid, None)]
        start = fitting[-1] if fitting else None
        # The run of another slot owes a finish of its own: it may have died.
        ended = [each for each in fitting if each.overran or each.slot == fitting[-1].slot]
        self._remember(started=tuple(s for s in running if s not in ended))
        # A start that was given up on does not take a finish from a later slot.
        if start and not start.overran:
            slot = start.slot
        findings = self._checked(ping) if ping.event is Event.SUCCESS else []
        self._finish(Finish(ping, slot, findings, start))

    def _take_file(self, file: Signal) -> None:
        memory, probe = self.memory, self._probe
        slot, is_new = self._slot_for(file.at), file.at > max(memory.recent, default=0.0)
        if probe.every:
            unmet = is_new and file.at >= memory.anchor
        else:
            unmet = slot > memory.judged and slot not in memory.claimed
        # A late file ends the incident, unless it is older than the slot that was missed.
        current = not probe.every and probe.schedule.next(slot) > memory.judged
        if not unmet and not (is_new and current and (memory.failing or not memory.recent)):
            if is_new and current:
                self._remember(recent=(*memory.recent[-2:], file.at))
            return
        finish = Finish(file, slot, self._checked(file))
        if not any(each.fault for each in finish.findings):
            self._finish(finish)
        elif unmet:
            self._rejected[slot] = finish

    def _finish(self, finish: Finish) -> None:
        self.finishes.append(finish)
        at = finish.signal.at
        self._remember(recent=tuple(sorted({*self.memory.recent, at})[-3:]), unobserved=0)
        if self._probe.every:
            anchor = round(at, 3)
            self._remember(anchor=anchor, judged=max(anchor, self.memory.judged), claimed=())
            self._rejected.clear()
        else:
            self._claim(finish.slot)

    def _checked(self, signal: Signal) -> list[Finding]:
        if not self._probe.expect.stated:
            return []
        if signal.unread:
            return [Finding(None, fault(Reason.PROBE_ERROR, f"{signal.file} {signal.unread}"))]
        return examine(self._probe.expect, as_visit(signal), any_status=True)


def as_visit(signal: Signal) -> Visit:
    """A job's output in the shape that `expect` and `classify` read."""
    return visit_with_body(signal.file.rpartition("/")[2] if signal.file else "ping", signal.body)
