"""Figures leave out a reader that a run left alone until `allow` had passed."""

from dataclasses import replace

from tests.support import history as h
from tests.support.history import START
from watcher.kinds.table import KINDS
from watcher.model.run import Run, Trigger
from watcher.model.verdict import Window
from watcher.reports.review.formats import as_markdown
from watcher.reports.windows import Bounds, summarise

LAGGING = Window("delete", "replica", 9, 4, 0.7, 0.9, 0, True)
LEFT_ALONE = Window("delete", "replica", 1, 0, 0.0, 1.02, 0, True, unmeasured=True)
OVERDUE = Window("delete", "replica", 9, 4, 1.4, None, 0, True, unmeasured=True)
STALE_CACHE = Window("delete", "cache", 9, 4, 0.5, 0.6, 0, True)
FRESH_CACHE = Window("delete", "cache", 1, 0, 0.0, 0.01, 0, True)


def cycles(*all_windows):
    def cycle(at, windows):
        longest = 3 if OVERDUE in windows else max(window.min_seconds for window in windows)
        return replace(h.cycle(at, longest), windows=windows)

    return [cycle(START + number, windows) for number, windows in enumerate(all_windows)]


def test_a_summary_counts_only_the_cycles_that_measured_the_reader():
    [summary] = summarise(cycles((LAGGING,), (LEFT_ALONE,), (LAGGING,), (OVERDUE,)))
    assert (summary.cycles, summary.stale, summary.longest) == (2, 2, Bounds(0.7, 0.9))
    assert (summary.unmeasured, summary.unmeasured_stale) == (2, 1)


def test_a_reader_that_was_never_measured_is_still_listed():
    [summary] = summarise(cycles((OVERDUE,)))
    assert (summary.cycles, summary.unmeasured, summary.longest) == (0, 1, None)


def test_drift_takes_only_what_the_other_readers_showed():
    stale, unknown = cycles((LEFT_ALONE, STALE_CACHE), (LEFT_ALONE, FRESH_CACHE))
    measures = {measure.series: measure.value for measure in KINDS["cycle"].measures(stale)}
    assert measures == {"share of stale runs": True, "window of cache after delete": 0.55}
    assert list(KINDS["cycle"].measures(unknown)) == []


def test_a_measured_window_is_recorded_as_earlier_releases_did():
    [run] = cycles((LAGGING,))
    assert "unmeasured" not in run.record()["windows"][0]
    assert Run.from_record(run.record()).windows == (LAGGING,)


def test_the_review_leaves_it_out_of_shares_and_lengths(project):
    *history, by_hand = cycles(
        (LAGGING, FRESH_CACHE),
        (LEFT_ALONE, FRESH_CACHE),
        (OVERDUE, FRESH_CACHE),
        (LEFT_ALONE, STALE_CACHE),
        (OVERDUE, STALE_CACHE),
        (FRESH_CACHE,),
        (LEFT_ALONE, FRESH_CACHE),
    )
    h.stored(project.write(h.CONFIG), [*history, replace(by_hand, trigger=Trigger.MANUAL)])
    review = h.reviewed(project)
    now = review.stale[0].current
    assert (now.cycles, now.stale, now.windows, now.longest) == (4, 3, 3, Bounds(0.7, 0.9))
    readers = [(reader.reader, reader.stale, reader.unmeasured) for reader in now.by_reader]
    assert readers == [("replica", 1, 2), ("cache", 2, 0)]
    assert review.runs.current.runs == 6
    assert "of the 1 stale cycle in which it was measured" in as_markdown(review)


def test_it_stays_out_of_the_shares_once_the_runs_are_pruned(project):
    history = cycles((LAGGING,), (LEFT_ALONE, FRESH_CACHE), (FRESH_CACHE,), (OVERDUE, STALE_CACHE))
    h.stored(project.write(h.CONFIG), history)
    before = h.reviewed(project)
    h.pruned(project, START + 400 * 86400)
    after = h.reviewed(project)
    assert (before.pruned.current.runs, after.pruned.current.runs) == (0, 4)
    counts = [(r.stale[0].current.cycles, r.stale[0].current.stale) for r in (before, after)]
    assert counts == [(3, 2), (3, 2)]


def test_show_gives_no_length_for_it(project):
    history = cycles((LEFT_ALONE,), (OVERDUE,))
    h.stored(project.write(h.CONFIG), history)
    for run in history:
        shown = " ".join(project.cli("show", run.id).stdout.split())
        assert ("not measured in this run" in shown, "at least" in shown) == (True, False)
