"""The findings about gaps in the watching: what the watcher did not see, or would not report."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from watcher.base.text import clip, counted
from watcher.base.time import spoken
from watcher.monitoring.promises import Tolerance
from watcher.reports.coverage import CoverageState
from watcher.reports.review.figures import Review
from watcher.reports.review.findings import Faults, Finding, Topic
from watcher.reports.review.promises import PromiseResult

_BLIND_SECONDS = 300
_BY_HAND = "Must that time be checked by hand?"
_NO_DATA = Topic(
    "no_data",
    "watcher",
    "No data",
    "Was `watcher serve` running on this database, and is this the right period?",
)
_UNCOVERED = {
    CoverageState.NO_DETECTOR: Topic(
        "no_detector", "promises", "No probe checks these promises", "Who writes one, and by when?"
    ),
    CoverageState.MUTED: Topic(
        "unheard",
        "promises",
        "No one may be alerted if these promises are broken",
        "Who should be alerted?",
    ),
    CoverageState.TOO_SLOW: Topic(
        "too_slow",
        "promises",
        "An alert could come later than promised for these promises",
        "Who applies the settings that `watcher coverage` suggests?",
    ),
    CoverageState.BLIND: Topic(
        "blind",
        "promises",
        "A probe is paused, overdue or itself broken for these promises",
        "Who gets the probes running again?",
    ),
    CoverageState.UNPROVEN: Topic(
        "unproven",
        "promises",
        "No self-test has shown that a probe can fail for these promises",
        "Who takes the steps that `watcher coverage` lists?",
    ),
}
_ALSO_IF_TOLERATED = (CoverageState.NO_DETECTOR, CoverageState.MUTED)
_PROMISE_NO_DATA = Topic(
    "promise_no_data",
    "promises",
    "No run says whether these promises were kept",
    "Why did their probes not run?",
)
_NOT_KNOWN = Topic(
    "promise_not_known",
    "promises",
    "These promises went unwatched for too long to know whether they were kept",
    _BY_HAND,
)
_MISSED_REVIEWS = Topic(
    "missed_reviews",
    "missed",
    "A scheduled review was not delivered",
    "Who checks that it is written and arrives?",
)
_WATCHER_BLIND = Topic("watcher_blind", "watcher", "The watcher was down", _BY_HAND)
_WATCHER_MISSES = Topic(
    "watcher_misses",
    "missed",
    "The watcher skipped runs",
    "Should probes run less often, or does it need a larger machine?",
)
_WITHOUT_VERDICT = Topic(
    "without_verdict",
    "watcher",
    "These probes were due, but gave no result about their target",
    "Who fixes them, or should they be removed?",
)
_OFTEN_BLIND = Topic(
    "often_blind",
    "runs",
    "More than one run in ten failed because of the probe itself",
    _BY_HAND,
)
_UNCLASSIFIED = Topic(
    "unclassified",
    "unclassified",
    "No rule says where to look for some failures",
    "Who adds a `classify` rule? The review suggests one where it can.",
)
_LEFTOVERS = Topic(
    "leftovers",
    "watcher",
    "These probes may have left test objects behind",
    "Who runs `watcher cleanup`, or removes them by hand?",
)
_MUTED = Topic(
    "muted", "watcher", "These probes are paused or still silenced", "Is the reason still good?"
)


def gap_findings(review: Review) -> Iterator[Finding]:
    if not review.runs.current.judged:
        name = "no run in this period says anything about a target"
        key = f"no_data:{review.selection.labels}"
        yield Finding(_NO_DATA, name, {key: review.period.current.until}, grave=True)
    yield from _promises(review)
    yield from _watcher(review)
    yield from _probes(review)


def _outages(review: Review, prefix: str) -> Faults:
    """Each time that the watcher was down is a fault of its own, known by when it began."""
    period = review.period.current
    return {
        f"{prefix}:{outage.since:.0f}": min(outage.until, period.until)
        for outage in review.outages
        if outage.since < period.until and outage.until > period.since
    }


def _promises(review: Review) -> Iterator[Finding]:
    period, watch = review.period.current, review.watch.current
    for state, topic in _UNCOVERED.items():
        for promise in (promise for promise in review.promises if promise.coverage is state):
            never = promise.tolerance is Tolerance.NEVER
            if never or state in _ALSO_IF_TOLERATED:
                faults = {f"{topic.kind}:{promise.name}": period.until}
                grave = never and state is not CoverageState.UNPROVEN
                yield Finding(topic, promise.title, faults, grave, promise=promise.name)
    for promise in review.promises:
        name, result = promise.name, promise.current.result
        if result is PromiseResult.NO_DATA and promise.probes and review.runs.current.judged:
            faults = {f"promise_no_data:{name}": period.until}
            yield Finding(_PROMISE_NO_DATA, promise.title, faults, grave=True, promise=name)
        elif result is PromiseResult.NOT_KNOWN:
            key = f"not_known:{name}"
            unwatched = _outages(review, key) if watch.was_often_down else {key: period.since}
            yield Finding(
                _NOT_KNOWN,
                promise.title,
                unwatched,
                grave=True,
                harm_seconds=watch.blind_seconds,
                promise=name,
            )


def _watcher(review: Review) -> Iterator[Finding]:
    period, watch, missed = review.period.current, review.watch.current, review.missed
    if watch.blind_seconds >= _BLIND_SECONDS or watch.was_often_down:
        yield Finding(
            _WATCHER_BLIND,
            spoken(watch.blind_seconds),
            _outages(review, "watcher_blind"),
            grave=watch.was_often_down,
            seen=f"The watcher was down for {spoken(watch.blind_seconds)}, and saw nothing then.",
            harm_seconds=watch.blind_seconds,
        )
    if missed.reviews:
        faults = {f"missed_review:{review.selection.labels}": missed.reviews[-1].slot_at}
        seen = f"{counted(len(missed.reviews), 'scheduled review')} did not arrive everywhere."
        yield Finding(_MISSED_REVIEWS, "", faults, seen=seen)
    if skipped := sum(missed.watcher[cause].current.slots for cause in ("overlap", "overload")):
        faults = {f"watcher_misses:{review.selection.labels}": period.since}
        seen = f"The watcher was running, but skipped {counted(skipped, 'scheduled run')}."
        yield Finding(_WATCHER_MISSES, "", faults, seen=seen)


def _probes(review: Review) -> Iterator[Finding]:
    since, until = review.period.current.since, review.period.current.until
    for probe in review.without_verdict if review.runs.current.judged else ():
        yield Finding(_WITHOUT_VERDICT, probe, {f"without_verdict:{probe}": until}, probe=probe)
    for probe in review.often_blind:
        yield Finding(_OFTEN_BLIND, probe, {f"often_blind:{probe}": since}, probe=probe)
    failures, unnamed = Counter[str](), defaultdict[str, dict[str, float]](dict)
    for group in (group for group in review.unclassified if not group.named):
        failures.update(group.runs_by_probe)
        for probe in group.probes:
            unnamed[probe][f"unclassified:{probe}:{group.key}"] = group.last_at
    for probe, count in failures.most_common():
        name = f"{probe} ({counted(count, 'failure')})"
        yield Finding(_UNCLASSIFIED, name, unnamed[probe], probe=probe)
    left = Counter(leftover.probe for leftover in review.leftovers if not leftover.possible)
    for probe, count in left.most_common():
        name = f"{probe} ({counted(count, 'object')})"
        yield Finding(_LEFTOVERS, name, {f"leftovers:{probe}": until}, probe=probe)
    for probe in review.paused:
        yield Finding(_MUTED, probe, {f"paused:{probe}": until}, probe=probe)
    for silence in (silence for silence in review.silences if silence.ends_at > until):
        faults = {f"silence:{silence.id}": until}
        yield Finding(_MUTED, clip(silence.scope, 60), faults, probe=silence.probe)
