"""The sections on what did not happen or was not seen, and the rules of the accounting."""

from watcher.base.text import clip, counted
from watcher.base.time import spoken
from watcher.model.reasons import Cause
from watcher.reports.formatting import NO_DATA, minute
from watcher.reports.review.figures import Review
from watcher.reports.review.headlines import blind_time, slots_or_no_data
from watcher.reports.review.missed import MissedDay, OwnMisses
from watcher.reports.review.outline import Cell, Section, table
from watcher.reports.review.sections import probe_cell
from watcher.reports.review.uptime import Uptime

_RULES = (
    "Times are UTC. A period includes its start and not its end. The previous one is as long.",
    "A run belongs to the period in which it started. Manual runs do not count, nor do "
    "inconclusive ones. A degraded run is good. A run that failed in the layer `probe` alone "
    "says nothing about its target, and is neither good nor failed.",
    "A `never` promise is broken by one failed run of its probes, or by a fault that a person "
    "recorded against it and that lived or was found in the period. An objective is the share of "
    "good runs. With no run there is no data, and nothing is kept or met. Silences and "
    "maintenance excuse nothing.",
    "Shares are cut off, never rounded up. Only 0 of any number is 0%, and only all is 100%.",
    "An incident is counted once, in the period in which it was detected, under its cause layer "
    "if a note gave one. It began between the last good run and the first bad one, so its time "
    "unseen is a pair of bounds, and so are medians and maxima.",
    "A cycle counts if it got as far as reading, and is stale if any read was, even within what "
    "is allowed. Its window is its longest. Medians are of stale cycles alone.",
    "A job's missed slot is dated by the slot, whenever it was judged. The watcher's own are "
    "counted by the hour; those of one outage stand at its end.",
    "Blind time is when no daemon was awake and able to store. Time before the first start is "
    "not yet watching. Both, and the watcher's own misses, are known for 366 days.",
    "Pruned runs count in every total and share. Windows and groups of failures need the run.",
    "Promises, their probes, coverage, paused probes and leftovers are as they were when the "
    "review was built.",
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
    heads = ("Date", "Probe", "Slots", "Due at")
    own = [
        item for item in missed.watcher.items() if item[1].current.slots + item[1].previous.slots
    ]
    if uptime.current.gaps:
        lead += " What the watcher itself misses in an outage is counted when that ends."
    elif not own and uptime.current.started:
        lead += " The watcher missed none of its own."
    tables = [
        *table("By date", heads, missed.by_date, _missed_day),
        *table("Due earlier, and found in this period", heads, missed.found_late, _missed_day),
        *table(
            "The watcher's own slots",
            ("Cause", "This period", "Previous"),
            own,
            lambda item: (
                item[0],
                _own(item[1].current, uptime.current),
                _own(item[1].previous, uptime.previous),
            ),
        ),
        *table(
            "The review's own slots",
            ("Due at", "What happened"),
            missed.reviews,
            lambda each: (
                minute(each.slot_at),
                "It did not arrive everywhere." if each.in_part else "It was not written.",
            ),
        ),
    ]
    return Section("missed", "Missed slots", lead, tables)


def _missed_day(day: MissedDay) -> list[Cell | str]:
    times = dict.fromkeys(minute(at)[11:] for at in (day.first_at, day.last_at))
    what, tone = ("missed", "bad") if day.cause is Cause.JOB else ("unobserved", "warn")
    count = Cell(f"{day.slots:,} {what}", tone=tone)
    return [day.date, probe_cell(day.probe), count, " to ".join(times)]


def _own(misses: OwnMisses, uptime: Uptime) -> str:
    if misses.slots:
        return f"{counted(misses.slots, 'slot')} of {counted(misses.probes, 'probe')}"
    return "0" if uptime.started else NO_DATA


def watcher(review: Review) -> Section:
    now, before = review.watch.current, review.watch.previous
    possible = sum(each.possible for each in review.leftovers)
    left = f"{len(review.leftovers) - possible:,}" + (
        f", and {possible:,} possible" if possible else ""
    )
    lead = (
        f"Blind time: {blind_time(now)} (previous: {blind_time(before)}). "
        f"Leftovers: {left}. Silences: {len(review.silences):,} "
        f"(previous: {review.previous_silences:,}). Paused probes: {len(review.paused):,}."
    )
    idle = [(name, "paused") for name in review.paused]
    idle += [(name, "no data") for name in review.without_verdict]
    tables = [
        *table(
            "When the watcher was blind",
            ("From and to", "For"),
            sorted(now.gaps, key=lambda each: -each.seconds),
            lambda each: (each.words, spoken(each.seconds)),
        ),
        *table(
            "Leftovers",
            ("Marker", "Probe", "Created", "Where"),
            review.leftovers,
            lambda each: (
                Cell(each.marker, "possible" if each.possible else ""),
                probe_cell(each.probe),
                minute(each.created_at),
                Cell(clip(each.address), clip(each.note)),
            ),
        ),
        *table(
            "Silences",
            ("Probes", "From", "To", "Reason"),
            review.silences,
            lambda s: (clip(s.probe), minute(s.starts_at), minute(s.ends_at), clip(s.reason)),
        ),
        *table(
            "Probes that are paused, or were due and gave no verdict",
            ("Probe", "State"),
            idle,
            lambda row: (probe_cell(row[0]), Cell(row[1], tone="warn")),
        ),
    ]
    return Section("watcher", "The watcher itself", lead, tables)
