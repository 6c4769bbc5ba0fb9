"""The review's section on what got worse, and on what people marked."""

from watcher.base.text import clip, counted
from watcher.model.drift import Drift
from watcher.monitoring.incidents import Incident, Resolver
from watcher.monitoring.marks import Mark
from watcher.reports.formatting import minute, times
from watcher.reports.review.figures import Review
from watcher.reports.review.incidents import is_open
from watcher.reports.review.outline import Cell, Section, table

_ENDINGS = {
    Resolver.ACCEPT: "accepted",
    Resolver.PROBE: "back to usual",
    Resolver.CONFIG: "probe changed",
}


def worse(review: Review) -> Section:
    found, until = review.incidents, review.period.current.until
    listed = sorted((*found.detected, *found.carried_over), key=lambda i: not is_open(i, until))
    drifts = [(i, each) for i in listed for each in i.drifts if each.detected_at < until]
    lead = "Nothing drifted." if review.runs.current.judged else "No data."
    if drifts:
        probes = counted(len({incident.probe for incident, _ in drifts}), "probe")
        lead = f"{counted(len(drifts), 'series', 'series')} of {probes} drifted."
    heads = ("Series", "Usual", "Became", "Since", "At the end")
    tables = table("", heads, drifts, lambda pair: _drift_row(*pair, until))
    tables += table("Marks", ("Mark", "Probes", "At"), review.marks, _mark_row)
    return Section("worse", "What got worse", lead, tables)


def _drift_row(incident: Incident, drift: Drift, until: float) -> list[Cell | str]:
    marked = (each for each in incident.changes if each.at is not None)
    ending = Cell(_ENDINGS.get(incident.resolved_by or Resolver.PERSON, "resolved"), tone="plain")
    return [
        Cell(incident.probe or "", drift.series, path=f"/incidents/{incident.id}"),
        clip(drift.unit.spelled(drift.usual), 60),
        Cell(clip(drift.unit.spelled(drift.now), 60), times(drift.ratio) if drift.ratio else ""),
        Cell(minute(drift.began_at), next((clip(m.words(drift.began_at)) for m in marked), "")),
        Cell("open", tone="warn") if is_open(incident, until) else ending,
    ]


def _mark_row(mark: Mark) -> list[Cell | str]:
    probes = "all" if mark.probe == "*" else clip(mark.probe)
    return [Cell(clip(mark.text), clip(mark.url or "")), probes, minute(mark.at)]
