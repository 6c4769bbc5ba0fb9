"""The few figures that open a review, and what its data does not cover."""

from collections.abc import Iterator

from watcher.base.text import counted, first_names
from watcher.base.time import spoken
from watcher.monitoring.incidents import Incident
from watcher.reports.formatting import NO_DATA, percent, span, unseen
from watcher.reports.review.counts import Counts
from watcher.reports.review.figures import Review
from watcher.reports.review.incidents import Detected
from watcher.reports.review.missed import Uptime
from watcher.reports.review.outline import Headline
from watcher.reports.review.promises import PromiseResult, PromiseStanding


def headlines(review: Review) -> Iterator[Headline]:
    now, before = review.runs.current, review.runs.previous
    found, missed, watch = review.incidents, review.missed.job, review.watch

    standings = [each.current for each in review.promises]
    figures = _promises(standings), _promises([each.previous for each in review.promises])
    unknown = sum(each.result is PromiseResult.NO_DATA for each in standings)
    asides = [f"{unknown:,} more with no data"] if 0 < unknown < len(standings) else []
    unwatched = sum(each.result is PromiseResult.NOT_KNOWN for each in standings)
    asides += [f"{unwatched:,} not watched for long enough"] if unwatched else []
    yield Headline("Promises not kept", *figures, "promises", "; ".join(asides))

    figures = _longest(found.current, now), _longest(found.previous, before)
    yield Headline("Longest unseen", *figures, "incidents", _caption(found.current.longest))

    count = found.current.count
    figures = count_or_no_data(count, now), count_or_no_data(found.previous.count, before)
    asides = [f"{found.current.by_person:,} found by a person"] if count else []
    asides += [f"{len(found.still_open):,} still open"] if found.still_open else []
    yield Headline("Incidents", *figures, "incidents", "; ".join(asides))

    figures = percent(now.good, now.judged), percent(before.good, before.judged)
    silent = (
        f"; {now.probe_trouble:,} more failed because of the probe itself"
        if now.probe_trouble
        else ""
    )
    aside = f"of {now.judged:,}{silent}" if now.judged else ""
    yield Headline("Good runs", *figures, "runs", aside)

    figures = slots_or_no_data(missed.current, now), slots_or_no_data(missed.previous, before)
    yield Headline("Slots missed by jobs", *figures, "missed")

    figures = blind_time(watch.current), blind_time(watch.previous)
    yield Headline("Watcher down", *figures, "watcher")


def count_or_no_data(count: int, runs: Counts) -> str:
    """A count, where finding nothing is a zero only if something looked."""
    return f"{count:,}" if count or runs.judged else NO_DATA


def slots_or_no_data(count: int, runs: Counts) -> str:
    return f"{count:,}" if count or runs.heartbeats else NO_DATA


def blind_time(uptime: Uptime) -> str:
    return spoken(uptime.blind_seconds) if uptime.started else "not yet watching"


def _longest(found: Detected, runs: Counts) -> str:
    if found.longest:
        return span(unseen(found.longest))
    return "none" if runs.judged else NO_DATA


def _caption(longest: Incident | None) -> str:
    """Describe the incident whose time unseen is the figure above the caption."""
    if longest is None:
        return ""
    unbounded = " that had not passed before" if longest.detection_max_seconds is None else ""
    return f"incident {longest.id}, found by a {longest.found_by}{unbounded}"


def _promises(standings: list[PromiseStanding]) -> str:
    if not standings:
        return "none made"
    if all(each.result is PromiseResult.NO_DATA for each in standings):
        return NO_DATA
    bad = sum(each.result in (PromiseResult.BROKEN, PromiseResult.MISSED) for each in standings)
    judged = bad + sum(each.result in (PromiseResult.KEPT, PromiseResult.MET) for each in standings)
    if judged:
        return f"{bad:,} of {judged:,}"
    unwatched = any(each.result is PromiseResult.NOT_KNOWN for each in standings)
    return "not known" if unwatched else "no objective"


def caveats(review: Review) -> Iterator[str]:
    if review.promises and review.unplaced:
        yield (
            f"The promises may be partial: {first_names(review.unplaced)} failed, left the "
            "config, and had no promise that is known here."
        )
    for name, uptime, pruned in (
        ("this period", review.watch.current, review.pruned.current),
        ("the previous period", review.watch.previous, review.pruned.previous),
    ):
        if uptime.started and uptime.not_yet_seconds:
            lacking = spoken(uptime.not_yet_seconds)
            yield f"The watcher was not yet watching for the first {lacking} of {name}."
        if pruned.not_passing:
            yield (
                f"Pruned from {name}: {counted(pruned.not_passing, 'run')} that did not pass. "
                "Counts and shares include them; windows and groups of failures do not."
            )
