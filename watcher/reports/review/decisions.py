"""The review's list of what needs a decision, the gravest first. Like things share an entry."""

from collections.abc import Iterator
from dataclasses import dataclass

from watcher.base.text import clip, counted, first_names
from watcher.base.time import spoken
from watcher.model.reasons import Cause
from watcher.monitoring.incidents import Finder
from watcher.monitoring.promises import Tolerance
from watcher.reports.coverage import CoverageState
from watcher.reports.formatting import objective, percent, percent_against, span, unseen
from watcher.reports.review.counts import NOTABLE_SHARE
from watcher.reports.review.figures import Review
from watcher.reports.review.promises import PromiseFigures, PromiseResult

_ONE_BY_ONE = 3
_BLIND_SECONDS = 300
_UNCOVERED = {
    CoverageState.NO_DETECTOR: ("No detector for", "Who writes the probe, and by when?"),
    CoverageState.TOO_SLOW: ("Detection is too slow for", "Probe more often, or promise less?"),
    CoverageState.BLIND: ("The probes are blind for", "Who gets them running again?"),
    CoverageState.UNPROVEN: ("No self-test has passed for", "Who runs `watcher selftest`?"),
}


@dataclass(frozen=True)
class Decision:
    kind: str
    grave: bool
    seen: str
    decide: str
    section: str


def decisions(review: Review) -> list[Decision]:
    parts = (_no_data, _promises, _incidents, _slots, _watcher, _loose_ends)
    return sorted((each for part in parts for each in part(review)), key=lambda d: not d.grave)


def _no_data(review: Review) -> Iterator[Decision]:
    if not review.runs.current.judged:
        seen = "No data: no run in this period says anything about a target."
        decide = "Was `watcher serve` running on this database, and is this the right period?"
        yield Decision("no_data", True, seen, decide, "watcher")


def _promises(review: Review) -> Iterator[Decision]:
    for result, verb, decide in (
        (PromiseResult.BROKEN, "broken", "Who mends it, and who must be told?"),
        (PromiseResult.MISSED, "below the objective", "Mend the cause, or change the objective?"),
    ):
        found = [each for each in review.promises if each.current.result is result]
        kind = f"promise_{result}"
        for each in found[:_ONE_BY_ONE]:
            unnoticed = each.current.recorded_faults and not each.current.failed
            question = "Which probe would have seen it?" if unnoticed else decide
            seen = f"{each.name} was {verb}: {_how(each, review)}."
            yield Decision(kind, True, seen, question, "promises")
        if rest := [each.name for each in found[_ONE_BY_ONE:]]:
            yield Decision(kind, True, f"Also {verb}: {first_names(rest)}.", decide, "promises")
    for state, (lead, decide) in _UNCOVERED.items():
        found = [each for each in review.promises if each.coverage is state]
        never = [each.name for each in found if each.tolerance is Tolerance.NEVER]
        if never:
            seen = f"{lead} what must never be broken: {first_names(never)}."
            grave = state is not CoverageState.UNPROVEN
            yield Decision(state.value, grave, seen, decide, "promises")
        elif found and state is CoverageState.NO_DETECTOR:
            seen = f"{lead} {first_names([each.name for each in found])}."
            yield Decision(state.value, False, seen, decide, "promises")
    if unheard := [each.name for each in review.promises if each.unheard]:
        seen = f"A breach may page no one: {first_names(unheard)}."
        grave = any(each.unheard and each.tolerance is Tolerance.NEVER for each in review.promises)
        yield Decision("unheard", grave, seen, "Who should hear of it?", "promises")
    without_data = (p for p in review.promises if p.current.result is PromiseResult.NO_DATA)
    silent = [each.name for each in without_data if each.probes]
    if silent and review.runs.current.judged:
        seen = f"No data on {counted(len(silent), 'promise')}: {first_names(silent)}."
        yield Decision("promise_no_data", True, seen, "Why did their probes not run?", "promises")


def _how(promise: PromiseFigures, review: Review) -> str:
    now, parts = promise.current, []
    if promise.objective:
        good = percent_against(now.runs - now.failed, now.runs, promise.objective)
        return f"{good} good ({objective(promise.objective)} promised)"
    if now.failed:
        failing = first_names(now.failing_probes)
        parts.append(f"{now.failed:,} of {now.runs:,} runs failed ({failing})")
    if now.recorded_faults:
        listed = (*review.incidents.detected, *review.incidents.carried_over)
        first = next((each for each in listed if each.id in now.recorded_faults), None)
        after = f", unseen for {span(unseen(first))}" if first else ", after this period"
        parts.append(f"a person found {counted(len(now.recorded_faults), 'fault')}{after}")
    return "; ".join(parts)


def _incidents(review: Review) -> Iterator[Decision]:
    broken = [each for each in review.promises if each.current.result is PromiseResult.BROKEN]
    told = {number for each in broken for number in each.current.recorded_faults}
    untold = [each for each in review.incidents.detected if each.id not in told]
    if by_person := [each for each in untold if each.found_by is Finder.PERSON]:
        first = by_person[0]
        seen = (
            f"A person, not a probe, found {counted(len(by_person), 'fault')}. "
            f"Unseen for {span(unseen(first))}: {clip(first.summary, 90)}"
        )
        decide = "Which probe would have seen it?"
        yield Decision("found_by_person", True, seen, decide, "incidents")
    known = {None, *(each.name for each in review.promises)}
    if strays := [each for each in review.incidents.detected if each.promise not in known]:
        names = first_names(list(dict.fromkeys(clip(each.promise or "", 60) for each in strays)))
        seen = f"Recorded against no promise of the config, so it breaks none here: {names}."
        yield Decision("unknown_promise", True, seen, "Which promise was meant?", "incidents")
    until, still = review.period.current.until, review.incidents.open_at_the_end
    if drifted := [each.probe or "" for each in still if each.drifts]:
        seen = f"Worse than usual, though nothing fails: {first_names(drifted)}."
        yield Decision("drifted", False, seen, "Mend the cause, or `watcher accept` it?", "worse")
    if returning := [each for each in review.incidents.detected if each.intermittent]:
        shares = [f"{each.probe} ({each.share} runs)" for each in returning]
        seen = f"Faults that come and go: {first_names(shares)}."
        yield Decision("intermittent", False, seen, "Who finds the cause?", "incidents")
    if still:
        oldest = still[0]
        name = oldest.probe if oldest.found_by is Finder.PROBE else clip(oldest.summary, 60)
        seen = (
            f"Still open: {counted(len(still), 'incident')}; the oldest, "
            f"{name}, for {spoken(until - oldest.detected_at)}."
        )
        grave = len(still) > len(drifted)
        yield Decision("still_open", grave, seen, "Who owns each, and by when?", "incidents")


def _slots(review: Review) -> Iterator[Decision]:
    missed = review.missed
    if days := [each for each in (*missed.by_date, *missed.found_late) if each.cause is Cause.JOB]:
        late = sum(each.slots for each in days) - missed.job.current
        earlier = f", and {late:,} from earlier came to light" if late else ""
        probes = first_names(list(dict.fromkeys(each.probe for each in days)))
        seen = f"Jobs missed {counted(missed.job.current, 'slot')}{earlier}: {probes}."
        decide = "Must the work be made up, and by whom?"
        yield Decision("missed_slots", False, seen, decide, "missed")
    if missed.reviews:
        seen = f"This review's own schedule missed {counted(len(missed.reviews), 'slot')}."
        decide = "Who checks that it is written and arrives?"
        yield Decision("missed_reviews", False, seen, decide, "missed")


def _watcher(review: Review) -> Iterator[Decision]:
    blind = review.watch.current.blind_seconds
    if blind >= _BLIND_SECONDS:
        seen = f"The watcher was blind for {spoken(blind)}."
        decide = "Must that time be checked by hand?"
        yield Decision("watcher_blind", False, seen, decide, "watcher")
    if skipped := sum(review.missed.watcher[c].current.slots for c in ("overlap", "overload")):
        seen = f"The watcher skipped {counted(skipped, 'slot')} while it was running."
        decide = "Longer intervals, or a larger machine?"
        yield Decision("watcher_misses", False, seen, decide, "missed")
    if review.without_verdict and review.runs.current.judged:
        seen = f"Due, but gave no verdict on their target: {first_names(review.without_verdict)}."
        yield Decision("without_verdict", False, seen, "Mend them, or remove them?", "watcher")
    if review.often_blind:
        names = first_names(review.often_blind)
        seen = f"Over one run in ten said nothing about its target: {names}."
        yield Decision("often_blind", False, seen, "Must that time be checked by hand?", "runs")


def _loose_ends(review: Review) -> Iterator[Decision]:
    named = sum(each.runs.current for each in review.unclassified if each.named)
    if count := review.runs.current.unclassified - named:
        seen = f"No known layer for {counted(count, 'failure')}."
        offered = any(each.rule for each in review.unclassified)
        decide = (
            "Which layer was it? There is a rule to paste." if offered else "Which layer was it?"
        )
        yield Decision("unclassified", False, seen, decide, "unclassified")
    if left := [each for each in review.leftovers if not each.possible]:
        probes = list(dict.fromkeys(each.probe for each in left))
        seen = f"{counted(len(left), 'object')} may be left behind by {first_names(probes)}."
        decide = "Who runs `watcher cleanup`, or removes them by hand?"
        yield Decision("leftovers", False, seen, decide, "watcher")
    broken = {name for each in review.promises for name in each.current.failing_probes}
    stale = [
        f"{each.probe} ({percent(each.current.stale, each.current.cycles)})"
        for each in review.stale
        if each.current.stale > NOTABLE_SHARE * each.current.cycles and each.probe not in broken
    ]
    if stale:
        seen = f"Often stale: {first_names(stale)}."
        yield Decision("often_stale", False, seen, "Is that tolerable to readers?", "stale")
    helped = [
        each.probe
        for each in review.generation
        if max(each.current.retried, each.current.repaired) > NOTABLE_SHARE * each.current.asked
    ]
    if helped:
        seen = f"More than one run in ten needed a retry or a repair: {first_names(helped)}."
        decide = "Change the prompt or model, or accept it?"
        yield Decision("often_repaired", False, seen, decide, "generation")
    until = review.period.current.until
    muted = [*review.paused, *(each.probe for each in review.silences if each.ends_at > until)]
    if muted:
        seen = f"Paused or still silenced: {first_names(list(dict.fromkeys(muted)))}."
        yield Decision("muted", False, seen, "Is the reason still good?", "watcher")
