"""The sections on what did not happen or was not seen, and the rules of the accounting."""

from watcher.base.text import clip, counted
from watcher.base.time import spoken
from watcher.model.reasons import Cause
from watcher.monitoring.muting import Silence
from watcher.reports.formatting import NO_DATA, minute
from watcher.reports.review.figures import Leftover, Review
from watcher.reports.review.headlines import blind_time, slots_or_no_data
from watcher.reports.review.missed import MissedDay, MissedReview, OwnMisses, Uptime
from watcher.reports.review.outline import Cell, Section, table
from watcher.reports.review.sections import probe_cell

_RULES = (
    "Times are UTC. A period includes its start and not its end. The previous one is as long.",
    "A run belongs to the period in which it started. Manual runs do not count, nor do "
    "inconclusive ones. A degraded run is good. A run that failed in the layer `probe` alone "
    "says nothing about its target, and is neither good nor failed.",
    "A `never` promise is broken by one failed run of its probes, or by a fault that a person "
    "recorded against it, or against its probe alone, and that lived or was found in the period. "
    "A probe's runs count for a promise from when it joins it until it leaves it, even if the "
    "probe is later renamed or removed. An objective is the share of good runs. Silences and "
    "maintenance excuse nothing.",
    "A promise with no runs has no data. It is not known, rather than kept or met, if the watcher "
    "was down for over a tenth of the period, or over a tenth of its runs failed because of the "
    "probe itself.",
    "Urgent items come first. Items are then ranked by harm, which is how long their faults lasted "
    "plus how long they went unseen.",
    "Incidents and actions are shown as they stood at the end of the period, together with the "
    "decisions that were recorded on this review afterwards.",
    "Shares are cut off, never rounded up. Only 0 of any number is 0%, and only all is 100%.",
    "An incident is counted once, in the period in which it was detected, under its cause layer "
    "if a note gave one. It began between the last good run and the first bad one, so its time "
    "unseen is a pair of bounds, and so are medians and maxima.",
    "A cycle counts if it got as far as reading, and is stale if any read was, even within what "
    "is allowed. Its window is its longest. Medians are of stale cycles alone. A reader that "
    "a run left alone until `allow` had passed was not measured, so that run counts only if "
    "another reader was stale.",
    "A job's missed slot is dated by the slot, whenever it was judged. The watcher's own are "
    "counted by the hour; those of an outage are spread evenly over it.",
    "The watcher was down whenever no daemon was running and able to store results. Time before "
    "its first start does not count as down. Its downtime and skipped runs are kept for 366 days.",
    "Pruned runs count in every total and share. Windows and groups of failures need the run.",
    "Promises, coverage, paused probes and leftovers are as they were when the review was built.",
)


def accounting_rules(review: Review) -> list[str]:
    found = list(_RULES)
    if count := review.pruned.current.apportioned:
        found.append(
            f"{count:,} of this period's runs are an estimate: an edge of the period cuts their "
            "pruned day, whose runs are taken as evenly spaced from the first to the last."
        )
    return found


def missed(review: Review) -> Section:
    missed, runs, uptime = review.missed, review.runs, review.watch
    lead = (
        f"Missed by jobs: {slots_or_no_data(missed.job.current, runs.current)} "
        f"(previous: {slots_or_no_data(missed.job.previous, runs.previous)}). "
        "Unobserved, and not blamed on the job: "
        f"{slots_or_no_data(missed.unobserved.current, runs.current)} "
        f"(previous: {slots_or_no_data(missed.unobserved.previous, runs.previous)})."
    )
    own = [
        (cause, _own(each.current, uptime.current), _own(each.previous, uptime.previous))
        for cause, each in missed.watcher.items()
        if each.current.slots or each.previous.slots
    ]
    if uptime.current.gaps:
        lead += " What the watcher itself misses in an outage is counted when that ends."
    elif not own and uptime.current.started:
        lead += " The watcher missed none of its own."
    heads = ("Date", "Probe", "Slots", "Due at")
    tables = [
        *table("By date", heads, missed.by_date, _missed_day),
        *table("Due earlier, and found in this period", heads, missed.found_late, _missed_day),
        *table("The watcher's own slots", ("Cause", "This period", "Previous"), own),
        *table("The review's own slots", ("Due at", "What happened"), missed.reviews, _unsent),
    ]
    return Section("missed", "Missed slots", lead, tables)


def _missed_day(day: MissedDay) -> list[Cell | str]:
    times = dict.fromkeys(minute(at)[11:] for at in (day.first_at, day.last_at))
    what, tone = ("missed", "bad") if day.cause is Cause.JOB else ("unobserved", "warn")
    count = Cell(f"{day.slots:,} {what}", tone=tone)
    return [day.date, probe_cell(day.probe), count, " to ".join(times)]


def _unsent(review: MissedReview) -> list[str]:
    what = "It did not arrive everywhere." if review.in_part else "It was not written."
    return [minute(review.slot_at), what]


def _own(misses: OwnMisses, uptime: Uptime) -> str:
    if misses.slots:
        return f"{counted(misses.slots, 'slot')} of {counted(misses.probes, 'probe')}"
    return "0" if uptime.started else NO_DATA


def watcher(review: Review) -> Section:
    now, before = review.watch.current, review.watch.previous
    possible = sum(each.possible for each in review.leftovers)
    left = f"{len(review.leftovers) - possible:,}"
    left += f", and {possible:,} possible" if possible else ""
    lead = (
        f"Downtime: {blind_time(now)} (previous: {blind_time(before)}). "
        f"Leftovers: {left}. Silences: {len(review.silences):,} "
        f"(previous: {review.previous_silences:,}). Paused probes: {len(review.paused):,}."
    )
    longest_first = sorted(now.gaps, key=lambda each: -each.seconds)
    gaps = [(each.words, spoken(each.seconds)) for each in longest_first]
    idle = [(probe_cell(name), Cell("paused", tone="warn")) for name in review.paused]
    idle += [(probe_cell(name), Cell("no data", tone="warn")) for name in review.without_verdict]
    tables = [
        *table("When the watcher was down", ("From and to", "For"), gaps),
        *table("Leftovers", ("Marker", "Probe", "Created", "Where"), review.leftovers, _leftover),
        *table("Silences", ("Probes", "From", "To", "Reason"), review.silences, _silence),
        *table("Probes that are paused, or were due and gave no verdict", ("Probe", "State"), idle),
    ]
    return Section("watcher", "The watcher itself", lead, tables)


def _leftover(left: Leftover) -> list[Cell | str]:
    marker = Cell(left.marker, "possible" if left.possible else "")
    where = Cell(clip(left.address), clip(left.note))
    return [marker, probe_cell(left.probe), minute(left.created_at), where]


def _silence(each: Silence) -> list[str]:
    return [clip(each.scope), minute(each.starts_at), minute(each.ends_at), clip(each.reason)]
