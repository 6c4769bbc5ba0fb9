"""The sentences on an incident's first screen: how it stands, who has it, and what to do next."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from watcher.base.text import counted
from watcher.model.reasons import Layer, Outcome
from watcher.monitoring.changes import Change
from watcher.monitoring.event_words import service_words
from watcher.monitoring.handling import acknowledging_resolves
from watcher.monitoring.incidents import Alert, Finder, Incident, Resolver
from watcher.monitoring.muting import Silence
from watcher.monitoring.state import ProbeState
from watcher.reports.routes import SCRAPED_WITHIN, Route
from watcher.reports.snapshot import Snapshot
from watcher.settings.probe import Probe
from watcher.web.pages.visitor import Visitor
from watcher.web.pages.words import reason_words

_HOW_RESOLVED = {
    Resolver.PROBE: "The probe passed again, which resolved this incident.",
    Resolver.PERSON: "A person resolved this incident.",
    Resolver.CONFIG: "The probe was changed or removed, which ended this incident. "
    "It was not seen to recover.",
    Resolver.ACCEPT: "A person accepted the change, which ended this incident. It did not recover.",
}


class LatestResult(NamedTuple):
    tone: str
    verdict: str
    summary: str = ""
    """What the latest run saw, unless the alert says the same."""


def last_alert(incident: Incident) -> Alert | None:
    """Return the newest open alert, or the very last one if the incident is resolved."""
    return incident.latest_alert or next(reversed(incident.every_alert), None)


@dataclass(frozen=True)
class Briefing:
    incident: Incident
    state: ProbeState
    """Its probe's row, which was read together with the incident."""
    has_losses: bool
    """Its probe has lost kept objects, and no one has accepted that yet."""
    snapshot: Snapshot
    visitor: Visitor

    @property
    def probe(self) -> Probe | None:
        return self.snapshot.config.probes.get(self.incident.probe or "")

    @cached_property
    def alert(self) -> Alert | None:
        return last_alert(self.incident)

    @property
    def is_open(self) -> bool:
        return self.incident.resolved_at is None

    @property
    def is_recorded(self) -> bool:
        return self.incident.found_by is Finder.PERSON

    @property
    def may_act(self) -> bool:
        return self.visitor.may_act_on(self.incident.probe, self.incident.promise)

    @property
    def is_mine(self) -> bool:
        return self.visitor.is_named and self.incident.acknowledged_by == self.visitor.actor

    @property
    def is_about_lost_data(self) -> bool:
        return self.has_losses and any(a.is_about_lost_data for a in self.incident.open_alerts)

    @property
    def closes_at_once(self) -> bool:
        return acknowledging_resolves(self.incident, self.state.health)

    @property
    def waits_for_acknowledgement(self) -> bool:
        """Whether acknowledging closes it, either at once or with its probe's next good run."""
        trouble = self.state.health.troubles.get(self.incident.layer)
        return self.is_open and not self.is_recorded and bool(trouble and trouble.sticky)

    @property
    def reason(self) -> str | None:
        return (self.alert or self.incident).reason

    @property
    def headline(self) -> str:
        return reason_words(self.reason) if self.reason else f"A person reported: {self.summary}"

    @property
    def summary(self) -> str:
        """What was wrong. A drift's summary is kept up to date, and covers all of its alerts."""
        if self.alert and not self.incident.drifts:
            return self.alert.summary
        return self.incident.summary

    @property
    def latest_result(self) -> LatestResult | None:
        """The probe's latest verdict, whether or not it is the fault of this incident."""
        state, incident = self.state, self.incident
        if state.outcome is None:
            return None
        if state.outcome is Outcome.FAIL:
            if state.summary == self.summary and self.is_open:
                return LatestResult("bad", "Still failing")
            return LatestResult("bad", "Failing", state.summary)
        if state.outcome is Outcome.DEGRADED:
            return LatestResult("warn", "Degraded", state.summary)
        if not self.is_open:
            return LatestResult("good", "Passing")
        if self.is_recorded:
            return LatestResult("idle", "The probe passes, but it may not see this fault")
        if incident.drifts:
            is_back = all(drift.back_to_usual for drift in incident.drifts)
            return LatestResult("warn", "Back to usual" if is_back else "Passing, but drifted")
        if self.waits_for_acknowledgement:
            return LatestResult("warn", "Nothing new was wrong in the latest run")
        return LatestResult("warn", "The latest run passed")

    @property
    def why_not_current(self) -> str | None:
        """Why the latest result says little about the present, if that is so."""
        if not self.incident.probe:
            return "No probe checks this, so only a person can tell."
        if not (probe := self.probe):
            return "The probe is no longer in the config."
        if probe.paused:
            return "The probe is paused."
        deadline = self.snapshot.config.deadline(probe, self.state, self.snapshot.now)
        if deadline is not None and deadline < self.snapshot.now:
            return "The probe's next result is overdue."
        return None if self.state.outcome else "The probe has no result yet."

    @property
    def changes(self) -> tuple[Change, ...]:
        """What changed before the latest alert, or else before the incident began."""
        return (self.alert and self.alert.changes) or self.incident.changes

    @property
    def changes_in_brief(self) -> str:
        if not self.changes:
            return "No deploy or other change was seen."
        incident, alert = self.incident, self.alert
        onset = incident.onset_of(alert) if alert and alert.changes else incident.onset
        return "; ".join(change.words(onset) for change in self.changes[:3])

    @property
    def holder(self) -> str:
        """Who has the incident, in words."""
        incident = self.incident
        if who := incident.acknowledged_by:
            return f"You, {who}" if self.is_mine else str(who)
        if incident.acknowledgements:
            return "No one. A new alert came after it was acknowledged."
        return "No one has taken it yet." if self.is_open else "No one took it."

    @property
    def silence(self) -> Silence | None:
        is_relevant = self.is_open and self.probe and not self.is_recorded
        return self.snapshot.muting.silence_of(self.incident.probe or "") if is_relevant else None

    @property
    def muted_because(self) -> str | None:
        is_relevant = self.is_open and not self.is_recorded
        return self.snapshot.muted.get(self.incident.probe or "") if is_relevant else None

    @property
    def alerted(self) -> str:
        """Say whether the latest alert reached anyone. Prometheus may page without telling us."""
        incident, alert = self.incident, self.alert
        if alert is None:
            return "No one. A fault that a person records sends no alert."
        if alert.delivered_to:
            return (
                f"Yes, it was delivered to {' and '.join(map(service_words, alert.delivered_to))}."
            )
        if incident.notified_at and incident.notified_at >= alert.opened_at:
            return "Yes, an alert was delivered."
        if incident.notified_at and self.muted_because:
            return "An earlier alert was delivered. The latest one is being held back."
        if incident.notified_at:
            return "An earlier alert was delivered. It is not known whether the latest one was."
        if self.snapshot.scraped_at > alert.opened_at - SCRAPED_WITHIN:
            return "Not known. Prometheus may have alerted someone without telling the watcher."
        if not (self.is_open and self.probe):
            return "No delivery of an alert was recorded."
        # A drift may be less severe than its probe, and then goes to other recipients.
        probe = self.probe.model_copy(update={"severity": self.probe.severity_in(incident.layer)})
        if failure := self.snapshot.routes.warning(probe):
            return f"No one yet, because {failure}."
        if self.snapshot.routes.of(probe) is Route.NOTIFY:
            return "No one has been alerted yet."
        return "No one. No notification is set up for this probe."

    @property
    def next_step(self) -> str:
        if self.incident.withdrawn:
            return "There is nothing to do. This fault was withdrawn, so it counts in no review."
        if not self.is_open:
            how = _HOW_RESOLVED[self.incident.resolved_by or Resolver.PROBE]
            if self.probe and self.state.outcome is Outcome.FAIL:
                return f"{how} But the probe's latest run failed, so look at the probe's page."
            return f"There is nothing to do. {how}"
        is_taken = self.incident.acknowledged_at is not None
        if not self.may_act:
            advice = "Ask the person who has it." if is_taken else "Ask an operator to take it."
            return f"{self.visitor.why_not} {advice}"
        if self.waits_for_acknowledgement:
            when = "closes this incident" if self.closes_at_once else "lets a good run close it"
            return (
                "Read the evidence, and deal with what happened. It will not close by itself: "
                f"pressing Acknowledge {when}."
            )
        if is_taken and not self.is_mine:
            return f"Someone else has it. Ask them, or press Take over. {self._how_it_ends}"
        if not is_taken and self.silence and self.silence.set_by != self.visitor.actor:
            return "Someone silenced it, so it may be expected. Ask them, or press Acknowledge."
        first = (
            f"You have it, so {self._remedy}"
            if is_taken
            else f"Press Acknowledge, then {self._remedy}"
        )
        return f"{first}. {self._how_it_ends}"

    @property
    def _remedy(self) -> str:
        if self.is_recorded:
            return "fix the fault"
        if self.incident.drifts:
            return "find out whether the change was intended"
        if self.is_about_lost_data:
            return "find out why the data was lost"
        if self.probe and self.probe.listens:
            return "check the job where it runs (Run now does not start it)"
        if self.incident.layer is Layer.JOB:
            return "check the job or program that is being watched"
        if self.incident.intermittent:
            return "look for why it fails now and then"
        return "find the cause with the evidence and the runbook"

    @property
    def _how_it_ends(self) -> str:
        incident, probe = self.incident, self.probe
        if self.is_recorded:
            return "It stays open until someone presses Resolve."
        if probe and probe.paused:
            return "It cannot close by itself while the probe is paused."
        if incident.drifts:
            return "It closes when the values are usual again, or someone accepts them."
        if self.is_about_lost_data:
            return "It closes when other data of that age is intact, or the loss is accepted."
        if incident.intermittent:
            runs = counted(incident.history.proof_needed, "good run")
            return f"It closes after {runs} in a row, or a day without the fault."
        if probe and probe.resolve_after > 1:
            return f"It closes by itself after {probe.resolve_after} good runs in a row."
        if probe and probe.listens:
            return "It closes by itself when the job next succeeds."
        return "It closes by itself when the probe passes."
