"""Going through signals and deadlines in order of time, so that each slot is judged once."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from watcher.base.time import spoken
from watcher.checks.expect import Finding, examine
from watcher.checks.redacted import removed_path
from watcher.kinds.heartbeat.absences import Absences, Excuse, excuse_for_overrun, excuse_for_slot
from watcher.kinds.heartbeat.memory import (
    HeartbeatEvidence,
    HeartbeatMemory,
    Started,
    Timing,
    cron_slot_for,
    grace_of,
    origin_of,
    slots_of,
    timings_of,
)
from watcher.kinds.heartbeat.settings import HeartbeatProbe
from watcher.model.evidence import Visit, visit_with_body
from watcher.model.reasons import Reason
from watcher.model.signals import Event, Signal, Stretch
from watcher.model.verdict import Check, fault

MAX_LISTED = 1000
_MAX_SLOTS_IN_ONE_RUN = 1_000_000
_MAX_STARTED = 100
_MOMENT = 1e-6
_TIMINGS_KEPT = 20
_ALWAYS = Stretch(-math.inf, math.inf)
_BRIEF_ABSENCE = 600.0
"""The longest that a deploy is taken to last."""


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

    @property
    def seconds(self) -> float | None:
        return round(self.signal.at - self.started.at, 3) if self.started else None


class SlotTally:
    """What happened between a memory and the time up to which signals are known."""

    def __init__(self, probe: HeartbeatProbe, evidence: HeartbeatEvidence) -> None:
        self.memory: HeartbeatMemory = evidence.memory
        self.missed, self.unobserved = SlotCount(), SlotCount()
        self.blind = False
        """More went unobserved, with no finish in between, than one restart explains."""
        self.finishes: list[Finish] = []
        self.overruns: list[Started] = []
        self.more = False
        """It stopped early, so that what follows gets a verdict of its own."""
        self._probe, self._evidence = probe, evidence
        self._absences = Absences(evidence.heard)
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
        probe = self._probe
        for start in self.memory.started:
            if not start.overran and start.limit <= until:
                self._give_up_on(start)
        judged = self.memory.judged
        for slot in slots_of(probe, self.memory.anchor).between(judged, until - probe.grace):
            if self.missed.count + self.unobserved.count >= _MAX_SLOTS_IN_ONE_RUN:
                self.more = True
                break
            if slot not in self.memory.claimed:
                grace = grace_of(probe, self.memory)
                if grace > probe.grace and until < slot + grace:
                    break
                self._judge_unmet(slot)
            judged = slot
        self._remember(judged=judged, claimed=tuple(s for s in self.memory.claimed if s > judged))

    def _give_up_on(self, start: Started) -> None:
        memory = self.memory
        if not (excuse := excuse_for_overrun(self._probe, memory, self._absences, start)):
            self.overruns.append(start)
        elif not any(each.overran and each.slot == start.slot for each in memory.started):
            self._count_unobserved(start.slot, excuse)
        started = tuple(replace(s, overran=True) if s is start else s for s in memory.started)
        self._remember(started=started)

    def _judge_unmet(self, slot: float) -> None:
        probe, memory = self._probe, self.memory
        if slot in self._rejected:
            self.finishes.append(self._rejected.pop(slot))
            # No longer new, so that it cannot stand for the next period too.
            recent = tuple(sorted({*memory.recent, self.finishes[-1].signal.at})[-3:])
            self._remember(recent=recent, unobserved=0)
            return
        if probe.file:
            excuse = self._excuse_for_file(slot + probe.grace)
        else:
            excuse = excuse_for_slot(probe, memory, self._absences, slot)
        if excuse:
            self._count_unobserved(slot, excuse)
        else:
            self.missed.add(slot)
            if memory.unobserved:
                self._remember(unobserved=0)

    def _excuse_for_file(self, deadline: float) -> Excuse | None:
        """A daemon that was up looked at the file when the deadline came. An audit did not."""
        if not (self._probe.single_file and any(f.at > deadline for f in self._evidence.written)):
            return None
        moment = Stretch(deadline, deadline)
        absence = _ALWAYS if self._evidence.audit else self._absences.covering(moment)
        return Excuse(moment, absence) if absence else None

    def _count_unobserved(self, slot: float, excuse: Excuse) -> None:
        """One such slot fails nothing, and nor do all those of one brief absence."""
        memory, window, absence = self.memory, excuse.window, excuse.absence
        self.unobserved.add(slot)
        if max(memory.recent, default=0.0) > window.ended_at:  # the job has been heard since
            return
        if not memory.unobserved:
            self._remember(unobserved=1, away_since=max(absence.began_at, window.began_at))
            return
        since = memory.away_since or -math.inf
        self.blind |= absence.began_at > since or absence.ended_at - since > _BRIEF_ABSENCE
        if memory.unobserved == 1:
            self._remember(unobserved=2)

    def _slot_for(self, moment: float) -> float:
        if self._probe.every:
            return slots_of(self._probe, self.memory.anchor).next(self.memory.judged)
        return cron_slot_for(self._probe, moment)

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
        if ping.event is Event.SUCCESS:
            findings += self._too_brief(ping, start)
            self._learn(ping.at, slot, start if start and not start.overran else None)
        self._finish(Finish(ping, slot, findings, start))

    def _too_brief(self, ping: Signal, start: Started | None) -> list[Finding]:
        """One start may be lost, or one finish sent twice, so only a second in a row fails."""
        if not (least := self._probe.min_duration):
            return []
        again = self.memory.untimed
        self._remember(untimed=start is None)
        if start is None:
            message = "min_duration cannot be checked: no /start came; have the job send one"
            return [Finding(None, fault(Reason.PROBE_ERROR, message, fails=again))]
        took = round(ping.at - start.at, 3)
        check = Check("min_duration", took >= least, least, took)
        message = f"the job ended after only {spoken(took)} (min_duration is {spoken(least)})"
        return [Finding(check, None if check.ok else fault(Reason.JOB_FAILED, message))]

    def _learn(self, at: float, slot: float, start: Started | None) -> None:
        """Remember when a run reported, if that is what met its slot."""
        probe, memory = self._probe, self.memory
        origin = origin_of(probe, memory, slot)
        in_time = (start.at if start else at) <= origin + (probe.every or 0.0) + probe.grace
        if probe.every:  # the first anchor is no finish, and a start may be from before the last
            counts = bool(memory.recent) and (start is None or start.at >= origin)
        else:
            counts = bool(start) or slot not in memory.claimed
        if in_time and counts:
            timing = Timing(round(at - origin, 3), round(start.at - origin, 3) if start else None)
            self._remember(timings=(*timings_of(probe, memory), timing)[-_TIMINGS_KEPT:])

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
            message = f"{signal.file or 'the ping'} {signal.unread}"
            return [Finding(None, fault(Reason.PROBE_ERROR, message))]
        visit, expect = as_visit(signal), self._probe.expect
        # A ping is stored before it is judged, and so has lost its secrets.
        if not signal.file and (path := removed_path(expect, visit)):
            message = f"{path} cannot be checked: a ping's secrets are removed; rename the field"
            return [Finding(None, fault(Reason.PROBE_ERROR, message))]
        return examine(expect, visit, any_status=True)


def as_visit(signal: Signal) -> Visit:
    """A job's output in the shape that `expect` and `classify` read."""
    return visit_with_body(signal.file.rpartition("/")[2] if signal.file else "ping", signal.body)
