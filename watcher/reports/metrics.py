"""/metrics, from a snapshot: a scrape runs nothing and reads no history."""

import platform
import threading
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from importlib.metadata import version

from prometheus_client import PROCESS_COLLECTOR, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from watcher.base.redaction import Redactor
from watcher.base.text import clip, printable
from watcher.kinds.table import KINDS
from watcher.model.reasons import Cause, Layer, Outcome
from watcher.monitoring.incidents import DETECTION_EDGES, Incident
from watcher.monitoring.messages import changes_in_brief
from watcher.monitoring.promises import Tolerance
from watcher.monitoring.state import (
    ANSWER_EDGES,
    FIRST_TOKEN_EDGES,
    WINDOW_EDGES,
    Histogram,
    ProbeState,
)
from watcher.reports.coverage import CoverageState
from watcher.reports.snapshot import LATENESS_EDGES, Snapshot
from watcher.settings.probe import Probe

_BY_SHAPE = Redactor()
_VERSION = version("latency-watcher")
FAMILIES = {
    "probe_info": ("gauge", "A configured probe, with its kind, severity and labels."),
    "probe_paused": ("gauge", "1 for a probe that is paused in the config."),
    "probe_success": ("gauge", "1 if the last verdict was pass or degraded, 0 if it was fail."),
    "probe_duration_seconds": ("gauge", "How long the last run took."),
    "probe_phase_seconds": ("gauge", "What the last run's requests spent in each phase."),
    "probe_last_run_timestamp_seconds": ("gauge", "When the last verdict was reached."),
    "probe_last_success_timestamp_seconds": ("gauge", "When the last successful run ended."),
    "probe_deadline_timestamp_seconds": ("gauge", "When the next verdict is overdue."),
    "runs": ("counter", "Scheduled and triggered runs, by outcome."),
    "failures": ("counter", "Failed runs in which a reason was seen. One run can have several."),
    "unclassified_failures": ("counter", "Failures whose layer is unknown."),
    "missed_runs": ("counter", "Slots that have no run, by cause."),
    "last_missed_run_timestamp_seconds": ("gauge", "When the last missed slot was due."),
    "reads": ("counter", "Reads that followed a write."),
    "stale_reads": ("counter", "Reads that did not show the write before them."),
    "stale_window_seconds": ("histogram", "Lower bounds of the windows that had a stale read."),
    "leftovers": ("gauge", "Objects that a cycle may have left on its target."),
    "kept_objects": ("gauge", "Objects that a cycle keeps on its target, to read them later."),
    "revisits": ("counter", "Later reads of deleted and kept objects, by their result."),
    "certificate_expiry_timestamp_seconds": ("gauge", "When a certificate of the last run ends."),
    "generation_requests": ("counter", "Prompts that were sent, retries and samples included."),
    "generation_retries": ("counter", "Prompts sent again because an answer was invalid."),
    "generation_repairs": ("counter", "Repairs made to the form of an output."),
    "generation_tokens": ("counter", "Tokens, as the provider reported them."),
    "generation_duration_seconds": ("histogram", "From a prompt to its whole answer."),
    "generation_first_token_seconds": ("histogram", "From a prompt to its first streamed output."),
    "probe_muted": ("gauge", "1 while a probe's faults are to page no one."),
    "probe_muted_by_parent": ("gauge", "1 while nothing but a parent mutes a probe."),
    "probe_degraded_seconds": ("gauge", "For how long good runs have all been degraded."),
    "incident_open": ("gauge", "1 for each alert of an open incident that a probe found."),
    "incident_intermittent_ratio": (
        "gauge",
        "The share of runs with a fault that returns.",
    ),
    "incident_info": ("gauge", "What changed before an open incident, and what has drifted."),
    "condition_open": ("gauge", "Above 0 for each open alert that is not about an incident."),
    "conditions_healthy": ("gauge", "0 while the daemon is not evaluating those alerts."),
    "drift_ratio": ("gauge", "A series' latest runs, divided by its usual value."),
    "mark_timestamp_seconds": ("gauge", "When one of the latest marks was set."),
    "pings_refused": ("counter", "Pings refused for coming too fast, since this daemon started."),
    "detection_latency_seconds": ("histogram", "How long faults lived unseen, at most."),
    "promise_state": ("gauge", "1 for the state that a promise is in, 0 for the others."),
    "promise_blind_probe": ("gauge", "1 for each of a promise's probes that cannot see."),
    "promise_silenced_until_timestamp_seconds": ("gauge", "When its silences have all ended."),
    "deadman_successful": ("gauge", "0 if the last ping of the deadman was not counted."),
    "review_deadline_timestamp_seconds": ("gauge", "When the scheduled review is overdue."),
    "notifications_pending": ("gauge", "Direct notifications that have not been delivered."),
    "notifications_refused": ("gauge", "Of those, the ones whose recipient has just failed."),
    "notification_failures": ("counter", "Attempts to deliver a direct notification that failed."),
    "scheduler_lateness_seconds": ("histogram", "How long after its slot a run was started."),
    "stalled_seconds": ("counter", "Time for which the watcher's event loop stood still."),
    "requests_in_flight": ("gauge", "Requests to targets that are under way."),
    "config_last_reload_successful": ("gauge", "0 if the config on disk was refused."),
    "config_last_reload_success_timestamp_seconds": ("gauge", "When the config in use was loaded."),
    "store_healthy": ("gauge", "0 while the store cannot commit."),
    "start_timestamp_seconds": ("gauge", "When this daemon started."),
    "build_info": ("gauge", "The versions of the watcher and of Python, and its database's id."),
}
_EDGES = {
    "stale_window_seconds": WINDOW_EDGES,
    "generation_duration_seconds": ANSWER_EDGES,
    "generation_first_token_seconds": FIRST_TOKEN_EDGES,
    "detection_latency_seconds": DETECTION_EDGES,
    "scheduler_lateness_seconds": LATENESS_EDGES,
}
_NAMES = {
    name: f"watcher_{name}_total" if type_ == "counter" else f"watcher_{name}"
    for name, (type_, _) in FAMILIES.items()
}
_ALERT_ID_PREFIXES = {
    "WatcherLeftovers": "leftovers",
    "WatcherProbeOverdue": "overdue",
    "WatcherDegradedRising": "degraded",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_END = b"# EOF\n"

Encode = Callable[[Collector], bytes]


class Exposition:
    """The text of /metrics.

    It keeps each probe's lines until they change: writing all again would take seconds.
    Sample lines are the same in both of Prometheus's text formats; `encode` gives the rest.
    """

    def __init__(self) -> None:
        self._from: dict[str, tuple[Probe, ProbeState, bool, int | None]] = {}
        """What each probe's lines were written from."""
        self._kept: dict[str, dict[str, bytes]] = {family: {} for family in FAMILIES}
        self._rendering = threading.Lock()

    def render(self, snapshot: Snapshot, encode: Encode, *, gzipped: bool = False) -> bytes:
        with self._rendering:
            self._follow(snapshot)
            pieces = self._pieces(snapshot, encode)
            if not gzipped:
                return b"".join(pieces)
            packer = zlib.compressobj(1, wbits=31)  # piece by piece: the whole is many megabytes
            return b"".join([*map(packer.compress, pieces), packer.flush()])

    def _pieces(self, snapshot: Snapshot, encode: Encode) -> Iterator[bytes]:
        own = _Lines(snapshot)
        own.incidents()
        own.conditions()
        own.daemon()
        rest = own.by_family()
        for family, kept in self._kept.items():
            heading = encode(_Heading(family)).removesuffix(_END)
            yield b"".join([heading, *kept.values(), rest.get(family, b"")])
        yield encode(PROCESS_COLLECTOR)

    def _follow(self, snapshot: Snapshot) -> None:
        probes, muted, refused = snapshot.config.probes, snapshot.muted, snapshot.pings_refused
        for name, probe in probes.items():
            now = snapshot.state(probe), name in muted, refused.get(name)
            was = self._from.get(name)
            if not (was and was[0] is probe and was[1] is now[0] and was[2:] == now[1:]):
                lines = _Lines(snapshot, name)
                lines.probe(probe)
                self._from[name] = (probe, *now)
                self._keep(name, lines.by_family())
        if len(self._from) > len(probes):
            for name in self._from.keys() - probes.keys():
                del self._from[name]
                self._keep(name, {})

    def _keep(self, name: str, lines: dict[str, bytes]) -> None:
        for family, kept in self._kept.items():
            if family in lines:
                kept[name] = lines[family]
            elif name in kept:
                del kept[name]


class _Heading(Collector):
    def __init__(self, name: str) -> None:
        self._name = name

    def collect(self) -> Iterable[Metric]:
        kind, text = FAMILIES[self._name]
        return [Metric(f"watcher_{self._name}", text, kind)]


class _Lines:
    def __init__(self, snapshot: Snapshot, probe: str | None = None) -> None:
        """A probe's name is a label of each line, and needs no escaping."""
        self._snapshot, self._probe = snapshot, probe or ""
        self._lines: defaultdict[str, list[str]] = defaultdict(list)

    def by_family(self) -> dict[str, bytes]:
        return {name: "".join(text).encode(errors="replace") for name, text in self._lines.items()}

    def _add(self, name: str, value: float | None, suffix: str = "", /, **labels: str) -> None:
        if value is not None:
            before, after = _around_the_probe(name, suffix, bool(self._probe), *labels.items())
            self._lines[name].append(f"{before}{self._probe}{after} {float(value)!r}\n")

    def _add_histogram(self, name: str, histogram: Histogram, /, **labels: str) -> None:
        buckets = {floatToGoString(edge): histogram.up_to(edge) for edge in _EDGES[name]}  # type: ignore[no-untyped-call]
        for edge, count in (buckets | {"+Inf": histogram.count}).items():
            self._add(name, count, "_bucket", **labels, le=edge)
        self._add(name, histogram.count, "_count", **labels)
        self._add(name, histogram.total, "_sum", **labels)

    def probe(self, probe: Probe) -> None:
        state, name = self._snapshot.state(probe), probe.name
        add = self._add
        add("probe_info", 1, **_labels_of(probe))
        add("probe_paused", 1 if probe.paused else None)
        # A paused probe's last verdict would pass for a present one.
        if state.outcome and not probe.paused:
            add("probe_success", int(state.outcome is not Outcome.FAIL))
        add("probe_duration_seconds", state.last_duration)
        for phase, seconds in state.phases.items():
            add("probe_phase_seconds", seconds, phase=phase)
        for series, trend in state.trends.items() if probe.drifting and not probe.paused else ():
            add("drift_ratio", trend.ratio, series=series)
        add("probe_last_run_timestamp_seconds", state.last_run_at)
        add("probe_last_success_timestamp_seconds", state.last_success_at)
        add("probe_degraded_seconds", None if probe.paused else state.degraded_seconds or None)
        add("probe_deadline_timestamp_seconds", self._snapshot.deadline(probe))
        for outcome in Outcome:
            add("runs", state.runs.get(outcome, 0), outcome=outcome)
        for layer, reasons in state.failures.items():
            for reason, count in reasons.items():
                add("failures", count, reason=reason, layer=layer)
        add("unclassified_failures", sum(state.failures.get(Layer.UNKNOWN, {}).values()))
        add("probe_muted", int(name in self._snapshot.muted))
        if probe.ping_path:
            add("pings_refused", self._snapshot.pings_refused.get(name, 0))
        usual = [Cause.JOB if probe.listens else Cause.DOWNTIME]
        usual += [Cause.JOB] if KINDS[probe.kind].misses_jobs else []
        for cause, count in (dict.fromkeys(usual, 0) | state.missed).items():
            add("missed_runs", count, cause=cause)
        add("last_missed_run_timestamp_seconds", state.last_missed_at)
        for host, expires_at in state.certificates.items():
            add("certificate_expiry_timestamp_seconds", expires_at, host=host)
        for family, value, labels in KINDS[probe.kind].metrics(probe, state):
            if isinstance(value, Histogram):
                self._add_histogram(family, value, **labels)
            else:
                add(family, value, **labels)

    def incidents(self) -> None:
        snapshot = self._snapshot
        for each in snapshot.incidents:
            if probe := snapshot.config.probes.get(each.probe or ""):
                self._incident(each, probe)
        for name in sorted(snapshot.muting.by_parent):
            self._add("probe_muted_by_parent", 1, probe=name)
        kinds = {probe.kind: Histogram() for probe in snapshot.config.probes.values()}
        for kind, histogram in {**kinds, **snapshot.detection}.items():
            self._add_histogram("detection_latency_seconds", histogram, kind=kind)
        for found in snapshot.coverage:
            about = {"promise": found.promise.name, "tolerance": found.promise.tolerance}
            for state in CoverageState:
                self._add("promise_state", int(state is found.state), **about, state=state)
            for detector in found.detectors:
                is_blind = detector.state is CoverageState.BLIND
                names = {"promise": found.promise.name, "probe": detector.probe}
                self._add("promise_blind_probe", 1 if is_blind else None, **names)
            until = found.silenced_until
            self._add("promise_silenced_until_timestamp_seconds", until, promise=found.promise.name)
        if snapshot.config.shared.deadman:
            self._add("deadman_successful", int(snapshot.deadman_trouble is None))
        self._add("review_deadline_timestamp_seconds", snapshot.review_deadline)
        self._add("notifications_pending", snapshot.notifications_pending)
        self._add("notifications_refused", snapshot.notifications_refused)
        self._add("notification_failures", snapshot.notification_failures)

    def _incident(self, incident: Incident, probe: Probe) -> None:
        about = {"probe": probe.name, "layer": incident.layer.value}
        labels = _labels_of(probe) | about | {"severity": probe.severity_in(incident.layer)}
        latest = incident.latest_alert
        changes = "; ".join(changes_in_brief(incident, latest)) if latest else ""
        if changes or incident.drifts:
            hide = self._snapshot.config.redactor.text
            drift = incident.alerts[-1].summary if incident.drifts else ""
            texts = {"changes": changes, "drift": drift}
            self._add(
                "incident_info", 1, **about, **{k: printable(hide(t)) for k, t in texts.items()}
            )
        for position, alert in enumerate(incident.alerts, 1):
            if alert.closed_at is None:
                # This label outlasts a renaming, and differs each time that an alert is raised.
                own = {"watcher_alert": f"{incident.id}.{position}.{int(alert.opened_at)}"}
                own |= {"watcher_round": str(alert.round)} if alert.round > 1 else {}
                self._add("incident_open", 1, **labels | own, reason=alert.reason)
        if incident.intermittent:
            share = incident.history.failures / incident.history.runs
            self._add("incident_intermittent_ratio", share, **about)

    def conditions(self) -> None:
        """Add the watcher's own alerts, each with the labels that its Prometheus alert carries."""
        for alert in self._snapshot.own_alerts:
            condition = alert.condition
            labels: dict[str, str] = {"severity": condition.severity}
            if condition.probe:
                if probe := self._snapshot.config.probes.get(condition.probe):
                    follows_the_probe = condition.rule == "WatcherProbeOverdue"
                    labels = _labels_of(probe) | ({} if follows_the_probe else labels)
                alert_id = f"{_ALERT_ID_PREFIXES[condition.rule]}.{int(alert.since)}"
                labels |= {"probe": condition.probe, "watcher_alert": alert_id}
            elif condition.rule == "WatcherPromiseUncovered":
                labels |= {"promise": condition.subject, "tolerance": Tolerance.NEVER}
            labels["watcher_condition"] = condition.rule
            self._add("condition_open", condition.value, **labels)
        self._add("conditions_healthy", int(self._snapshot.own_alerts_current))

    def daemon(self) -> None:
        snapshot = self._snapshot
        none = {name: 0 for name, p in snapshot.config.probes.items() if KINDS[p.kind].sweep}
        # What a removed probe left behind is still there, so that series stays until it is gone.
        for name, count in {**none, **snapshot.leftovers}.items():
            self._add("leftovers", count, probe=name)
        for name, count in snapshot.kept.items():
            self._add("kept_objects", count, probe=name)
        for (text, probes), at in _latest_of_each(snapshot).items():
            self._add("mark_timestamp_seconds", at, mark=text, probes=probes)
        self._add_histogram("scheduler_lateness_seconds", snapshot.lateness)
        self._add("stalled_seconds", snapshot.stalled_seconds)
        self._add("requests_in_flight", snapshot.in_flight)
        self._add("config_last_reload_successful", int(snapshot.reload_ok))
        self._add("config_last_reload_success_timestamp_seconds", snapshot.reloaded_at)
        self._add("store_healthy", int(snapshot.store_ok))
        self._add("start_timestamp_seconds", snapshot.started_at)
        versions = {"version": _VERSION, "python": platform.python_version()}
        self._add("build_info", 1, **versions, database_id=snapshot.database_id)


def _latest_of_each(snapshot: Snapshot) -> dict[tuple[str, str], float]:
    hide, marks = snapshot.config.redactor.text, reversed(snapshot.marks)
    return {(printable(clip(hide(each.text))), clip(each.probe)): each.at for each in marks}


def _labels_of(probe: Probe) -> dict[str, str]:
    # By shape alone: a label that is spelled like some password must still route its alerts.
    own = {key: _BY_SHAPE.text(value) for key, value in probe.labels.items()}
    return own | {"kind": probe.kind, "severity": probe.severity}


@lru_cache(maxsize=1024)
def _around_the_probe(
    name: str, suffix: str, of_a_probe: bool, *labels: tuple[str, str]
) -> tuple[str, str]:
    """A series with its labels in order, cut where a probe's name goes."""
    pairs = [f'{key}="{value.translate(_ESCAPES)}"' for key, value in labels]
    inside = ",".join(sorted([*pairs, 'probe="\n"'] if of_a_probe else pairs))
    before, _, after = f"{_NAMES[name]}{suffix}{inside and f'{{{inside}}}'}".partition("\n")
    return before, after
