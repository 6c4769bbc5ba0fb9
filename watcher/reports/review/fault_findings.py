"""The findings about what went wrong in the watched systems: promises, incidents and jobs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from watcher.base.text import clip, counted, first_names
from watcher.base.time import spoken
from watcher.model.reasons import Cause, Reason
from watcher.monitoring.incidents import Finder, Incident
from watcher.reports.formatting import objective, percent, percent_against, span, unseen
from watcher.reports.review.counts import NOTABLE_SHARE
from watcher.reports.review.figures import Review
from watcher.reports.review.findings import (
    Finding,
    Topic,
    failure_key,
    failures_of,
    faults_of,
    harm_seconds,
)
from watcher.reports.review.incidents import is_open
from watcher.reports.review.promises import PromiseFigures, PromiseResult

_WHICH_PROBE = "Which probe would have caught it, and who adds it?"
_BROKEN = Topic(
    "promise_broken", "promises", "More promises were broken", "Who fixes it, and who must be told?"
)
_MISSED = Topic(
    "promise_missed",
    "promises",
    "More promises were below their objective",
    "Who fixes the cause, or should the objective change?",
)
_BY_PERSON = Topic(
    "found_by_person", "incidents", "More faults were found by a person, not a probe", _WHICH_PROBE
)
_UNKNOWN_PROMISE = Topic(
    "unknown_promise",
    "incidents",
    "A fault was recorded against a promise that is not in the config",
    "Which promise was meant?",
)
_STILL_OPEN = Topic(
    "still_open", "incidents", "More incidents are still open", "Who fixes it, and by when?"
)
_DRIFTED = Topic(
    "drifted",
    "worse",
    "These probes pass, but are worse than usual",
    "Who fixes the cause, or should `watcher accept` take this as the new usual?",
)
_INTERMITTENT = Topic(
    "intermittent", "incidents", "Faults that come and go", "Who finds the cause?"
)
_MISSED_SLOTS = Topic(
    "missed_slots",
    "missed",
    "Jobs missed scheduled runs",
    "Must the work be made up, and by whom?",
)
_OFTEN_STALE = Topic(
    "often_stale",
    "stale",
    "More than one cycle in ten read stale data",
    "Can users live with that?",
)
_OFTEN_REPAIRED = Topic(
    "often_repaired",
    "generation",
    "More than one run in ten needed a retry or a repair",
    "Should the prompt or the model change?",
)


def fault_findings(review: Review) -> Iterator[Finding]:
    """An incident that is told under a promise gets no finding of its own."""
    promises = list(_promises(review))
    yield from promises
    yield from _incidents(review, {i.id for finding in promises for i in finding.incidents})
    yield from _jobs(review)
    yield from _rates(review)


def _faults(review: Review, incident: Incident) -> dict[str, float]:
    last_failed_at = review.last_failures.get(incident.probe or "", {})
    return faults_of(incident, review.period.current.until, last_failed_at)


def _promises(review: Review) -> Iterator[Finding]:
    until, by_id, by_failure = (
        review.period.current.until,
        review.incidents.by_id,
        defaultdict(list),
    )
    for incident in by_id.values():
        for key in failures_of(incident, {}):
            by_failure[key].append(incident.id)
    for promise in review.promises:
        standing = promise.current
        if standing.result not in (PromiseResult.BROKEN, PromiseResult.MISSED):
            continue
        faults = {failure_key(*failure): at for failure, at in standing.last_failures.items()}
        numbers = {number for key in faults for number in by_failure.get(key, ())}
        is_broken = standing.result is PromiseResult.BROKEN
        recorded = [by_id[n] for n in standing.recorded_faults if is_broken and n in by_id]
        related = [*recorded, *(by_id[number] for number in sorted(numbers))]
        for incident in related:
            if incident.found_by is Finder.PERSON or is_open(incident, until):
                faults |= _faults(review, incident)
        verb = "broken" if is_broken else "below its objective"
        yield Finding(
            _BROKEN if is_broken else _MISSED,
            promise.title,
            faults,
            grave=True,
            seen=f"{promise.title} was {verb}: {_how(promise, recorded)}.",
            decide=None if standing.failed else _WHICH_PROBE,
            key=promise.name,
            harm_seconds=sum(harm_seconds(incident, until) for incident in related),
            failed_runs=standing.failed,
            promise=promise.name,
            incidents=related,
        )


def _how(promise: PromiseFigures, recorded: Sequence[Incident]) -> str:
    standing, parts = promise.current, []
    if promise.objective:
        good = percent_against(standing.runs - standing.failed, standing.runs, promise.objective)
        return f"{good} of runs were good, and {objective(promise.objective)} is promised"
    if standing.failed:
        failing = first_names(standing.failing_probes)
        parts.append(f"{standing.failed:,} of {standing.runs:,} runs failed ({failing})")
    if recorded:
        longest = max(recorded, key=lambda fault: fault.detection_min_seconds)
        found = counted(len(recorded), "fault")
        parts.append(f"a person found {found}, unseen for {span(unseen(longest))}")
    return "; ".join(parts)


def _incidents(review: Review, told: set[int]) -> Iterator[Finding]:
    until, detected = review.period.current.until, review.incidents.detected

    def finding(topic: Topic, incident: Incident, name: str, seen: str | None = None) -> Finding:
        """Only an urgent finding has a sentence, and can be an item, of its own."""
        return Finding(
            topic,
            name,
            _faults(review, incident),
            grave=seen is not None,
            seen=seen,
            key=str(incident.id) if seen else None,
            harm_seconds=harm_seconds(incident, until),
            probe=incident.probe,
            promise=incident.promise,
            incidents=[incident],
        )

    by_person = [i for i in detected if i.found_by is Finder.PERSON and i.id not in told]
    for incident in by_person:
        seen = (
            f"A person, not a probe, found a fault that was unseen for {span(unseen(incident))}: "
            f"“{clip(incident.summary, 140)}”."
        )
        yield finding(_BY_PERSON, incident, clip(incident.summary, 60), seen)
    told = told | {incident.id for incident in by_person}
    for incident in review.incidents.open_at_the_end:
        if incident.drifts:
            yield finding(_DRIFTED, incident, incident.probe or "")
        elif incident.id not in told:
            name = f"incident {incident.id}" + (f" ({incident.probe})" if incident.probe else "")
            lasted, summary = spoken(until - incident.detected_at), clip(incident.summary, 140)
            seen = f"I{name[1:]} is still open after {lasted}: “{summary}”."
            yield finding(_STILL_OPEN, incident, name, seen)
    for incident in detected:
        if incident.intermittent:
            yield finding(_INTERMITTENT, incident, f"{incident.probe} ({incident.share} runs)")
        if incident.promise and incident.promise not in review.every_promise:
            faults = {f"unknown_promise:{incident.id}": incident.detected_at}
            name = f"{clip(incident.promise, 60)} (incident {incident.id})"
            yield Finding(_UNKNOWN_PROMISE, name, faults, grave=True, probe=incident.probe)


def _jobs(review: Review) -> Iterator[Finding]:
    slots, last_at = Counter[str](), defaultdict[str, float](float)
    for day in (*review.missed.by_date, *review.missed.found_late):
        if day.cause is Cause.JOB:
            slots[day.probe] += day.slots
            last_at[day.probe] = max(last_at[day.probe], day.last_at)
    for probe, count in slots.most_common():
        faults = {failure_key(probe, Reason.MISSED_RUN): last_at[probe]}
        yield Finding(_MISSED_SLOTS, f"{probe} ({counted(count, 'run')})", faults, probe=probe)


def _rates(review: Review) -> Iterator[Finding]:
    """A rate is dated by the start of the period, since it may be from before a fix within it."""
    since = review.period.current.since
    broken = {name for promise in review.promises for name in promise.current.failing_probes}
    for reads in review.stale:
        probe, stale, cycles = reads.probe, reads.current.stale, reads.current.cycles
        if stale > NOTABLE_SHARE * cycles and probe not in broken:
            name = f"{probe} ({percent(stale, cycles)})"
            yield Finding(_OFTEN_STALE, name, {f"often_stale:{probe}": since}, probe=probe)
    for model in review.generation:
        probe, counts = model.probe, model.current
        if max(counts.retried, counts.repaired) > NOTABLE_SHARE * counts.asked:
            yield Finding(_OFTEN_REPAIRED, probe, {f"often_repaired:{probe}": since}, probe=probe)
