"""What a paid reader's answers show, and how sure that is."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from watcher.base.spans import spoken_span
from watcher.base.text import counted
from watcher.base.time import spoken
from watcher.kinds.cycle.objects.messages import answer_in_words
from watcher.kinds.cycle.paid.questions import has_failed, is_decided, late_reads
from watcher.kinds.cycle.series import Series
from watcher.kinds.cycle.sightings import Seen
from watcher.kinds.cycle.windows import Freshness
from watcher.model.reasons import Reason
from watcher.model.verdict import Fault, Window, fault

Hits = tuple[int, int]
"""How many of a reader's test answers held the marker, and how many there were."""
_MOST_REMEMBERED = 200
_SUREST = 10_000


def window_of(series: Series, window: Window) -> Window:
    """An answer without the marker may be chance, so it is no sign of a second server."""
    reads, end = series.reads, None
    if is_decided(reads, series.stale, series.after) and reads[-1].freshness is Freshness.FRESH:
        later = (read for read in reads if read.sent > window.min_seconds or not window.stale_reads)
        end = round(next(later, reads[-1]).returned, 6)
    return replace(window, max_seconds=end, reversals=0)


def stale_fault(series: Series, window: Window) -> Fault:
    reads, stale, who = series.reads, series.stale, series.who
    timed = zip(series.seen, reads, strict=True)
    last = [visit for (visit, _), read in timed if read.freshness is Freshness.STALE][-1]
    answer, allowed = answer_in_words(last), f"({spoken(stale.allow)} allowed)"
    late = sum(read.freshness is Freshness.STALE for read in late_reads(reads, stale))
    since, span = spoken(window.min_seconds), spoken_span(window.min_seconds, window.max_seconds)
    what = "the new document" if series.after == "create" else "the changed document"
    if series.after == "delete":
        message = (
            f"{who} still answered from the deleted document {since} after delete {allowed}. That "
            f"is certain, because only the document held the marker: {answer}"
        )
    elif reads[-1].freshness is Freshness.FRESH:
        message = f"{who} first answered from {what} {span} after {series.after} {allowed}"
        if late:
            message += (
                f". Only {counted(late, 'answer')} after that limit lacked it, maybe by chance"
            )
    else:
        message = (
            f"{who} did not answer from {what} in {counted(window.stale_reads, 'question')}, up to "
            f"{since} after {series.after} {allowed}. The last answer was {answer}. If indexing "
            "takes longer, raise `stale.allow`"
        )
    return fault(Reason.STALE_READ, message, last, fails=has_failed(reads, stale, series.after))


def count_hits(earlier: Mapping[str, Hits], all_series: Iterable[Series]) -> dict[str, Hits]:
    """Add this run's test answers, which were asked for when the marker was known to be there."""
    counts = dict(earlier)
    for series in all_series:
        for _, sighting in (pair for pair in series.samples if pair[1].seen is not Seen.ERROR):
            hits, asked = counts.get(series.reader, (0, 0))
            if asked >= _MOST_REMEMBERED:
                hits, asked = hits // 2, asked // 2
            counts[series.reader] = hits + sighting.shows_object, asked + 1
    return counts


def how_sure(hits: Mapping[str, Hits], all_series: Iterable[Series]) -> Iterator[str]:
    """Say what it is worth that a paid reader's answers lacked the marker."""
    for series in (series for series in all_series if series.step.paid):
        is_clean = all(sighting.seen is Seen.ABSENT for _, sighting in series.seen)
        answers = counted(len(series.seen), "answer")
        if series.step.shows == "never" and is_clean:
            yield f"{series.who} did not get the document in {answers} after {series.after}"
        elif series.after == "delete" and series.reads[-1].freshness is Freshness.FRESH:
            found, asked = hits.get(series.reader, (0, 0))
            unseen = _chance_of_missing(series.stale.confirm, found, asked)
            yield (
                f"{series.who} did not use the deleted document in its last "
                f"{counted(series.stale.confirm, 'answer')}. It used a live one in {found} of "
                f"{counted(asked, 'test answer')}, so this check would miss a document that is "
                f"still there {_as_odds(unseen)}"
            )


def _chance_of_missing(answers: int, found: int, asked: int) -> float:
    """Laplace's rule of succession, which allows for how little a few test answers tell."""
    return math.prod((asked - found + 1 + n) / (asked + 2 + n) for n in range(answers))


def _as_odds(chance: float) -> str:
    if chance > 0.5:
        return "in most runs"
    if chance < 1 / _SUREST:
        return f"in fewer than 1 run in {_SUREST:,}"
    return f"in about 1 run in {float(f'{1 / chance:.2g}'):,.0f}"
