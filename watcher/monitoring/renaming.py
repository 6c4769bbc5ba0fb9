"""A fault that goes on while `classify` changes keeps its incident, under its new name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from watcher.model.reasons import Layer
from watcher.model.run import Run
from watcher.monitoring.events import Noted, Reclassified, Resolved
from watcher.monitoring.incidents import Incident, Resolver
from watcher.monitoring.timeline import Update
from watcher.monitoring.troubles import Health, faults_by_layer


@dataclass(frozen=True)
class Renaming:
    """What other rules have made of the fault in one layer."""

    layer: Layer
    new_layer: Layer
    reasons: dict[str, str]
    """The new by the old."""

    def joins_another(self, health: Health) -> bool:
        """Whether its new layer has an open incident already."""
        other = health.troubles.get(self.new_layer)
        return self.new_layer is not self.layer and other is not None and other.alerted


def renamings(health: Health, run: Run) -> Iterator[Renaming]:
    """The troubles whose faults are in this run too, and which other rules have named."""
    bad = faults_by_layer(run) if run.conclusive else {}
    for layer, trouble in health.troubles.items():
        over = trouble.resolved_by_runs and not trouble.alerted
        if over or trouble.rules_hash == run.rules_hash:
            continue
        # While its own layer has a fault, it stays there.
        for new_layer in [layer] if layer in bad else bad:
            names = {each.judged_as or each.reason: each.reason for each in bad[new_layer]}
            if same := {old: names[key] for key, old in trouble.names.items() if key in names}:
                if new_layer is not layer or any(old != new for old, new in same.items()):
                    yield Renaming(layer, new_layer, same)
                break


def renamed_health(health: Health, renaming: Renaming) -> Health:
    troubles = dict(health.troubles)
    trouble = troubles.pop(renaming.layer)
    if not renaming.joins_another(health):
        troubles[renaming.new_layer] = trouble
    return replace(health, troubles=troubles)


def renamed_incident(incident: Incident, renaming: Renaming, health: Health, now: float) -> Update:
    """`health` is that from before the renaming."""
    told = "; ".join(
        f"{old} ({renaming.layer}) is now {new} ({renaming.new_layer})"
        for old, new in renaming.reasons.items()
    )
    update = Update(incident).then(Noted(at=now, text=f"By `classify`, {told}."))
    if renaming.joins_another(health):
        return update.then(Resolved(at=now, resolver=Resolver.CONFIG))
    reasons: dict[str, str] = {}
    for old, new in renaming.reasons.items():
        if new not in (*incident.reasons, *reasons.values()):  # or two alerts would become one
            reasons[old] = new
    symptoms = {reasons.get(old, old): each for old, each in incident.counts.symptoms.items()}
    renamed = Reclassified(at=now, layer=renaming.new_layer, reasons=reasons)
    return update.then(renamed).counting(symptoms=symptoms)
