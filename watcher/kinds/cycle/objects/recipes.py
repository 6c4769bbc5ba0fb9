"""The steps that a debt stores, and the choice between them and today's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue, ValidationError

from watcher.base.fields import Settings
from watcher.base.redaction import has_mark
from watcher.checks.mutation.narrowing import with_fields
from watcher.kinds.context import Context
from watcher.kinds.cycle.objects.record import StepsEdited, apply
from watcher.kinds.cycle.settings import FROM_A_DEBT, CycleProbe
from watcher.model.debt import Debt
from watcher.settings.probe import Probe, step_name
from watcher.transports.settings import Target
from watcher.transports.table import TRANSPORTS

Recipe = dict[str, JsonValue]

_PARTS = {"name", "kind", "target", "timeout", "steps", "order", "stale", "setup", "teardown"}
_NEVER_SENT_AGAIN = ("create", "update")
_BODIES = ("json", "form", "body", "files", "arguments", "params", "stdin")
_NOT_THE_REQUEST = {"target", "headers", "expect", "capture", "paginate", "done", "read_only"}
_NOT_THE_REQUEST |= {
    "present",
    "absent",
    "stale",
    "shows",
    "source",
    "unverified",
    "login",
    "count",
}


@dataclass(frozen=True)
class ChosenSteps:
    """The steps and targets with which a debt is cleaned up."""

    probe: CycleProbe
    targets: Mapping[str, Target]
    edit: StepsEdited | None = None
    """Set if these are today's steps, and they differ from the stored ones."""


def recipe_of(probe: CycleProbe, context: Context) -> Recipe:
    """Return what a debt keeps of the settings, without their secrets."""
    if probe.deliveries:  # the clean-up needs neither these readers nor an inbox's token
        steps = {name: step for name, step in probe.steps.items() if not step.delivered}
        probe = with_fields(probe, {"steps": steps})
    targets = {name: _written(context.targets[name]) for name in sorted(probe.target_names())}
    settings = {"probe": _written(probe, _PARTS), "targets": targets}
    return context.redactor.data(settings)


def choose_steps(
    debt: Debt, current: Probe | None, context: Context, todays: Recipe | None = None
) -> ChosenSteps | None:
    """Prefer today's steps, so that a corrected delete helps, if they can reach every object.

    Return None if the stored steps need credentials that the config no longer has.
    """
    if not isinstance(current, CycleProbe):
        return _stored_steps(debt, context)
    todays = todays or recipe_of(current, context)
    if todays == debt.recipe:
        return ChosenSteps(current, context.targets)
    stored = context.redactor.data(debt.recipe)  # more may be known to be secret than was then
    edit = StepsEdited(todays, _new_names(stored, todays))
    as_stored = _stored_steps(debt, context)
    if _places(stored) != _places(todays) or not _has_every_object(current, debt, edit):
        return as_stored
    if as_stored and _has_lost_a_step(current, as_stored.probe, debt):
        return as_stored
    if as_stored and debt.settled and _has_lost_its_readers(current, debt, edit):
        return as_stored
    return ChosenSteps(current, context.targets, edit)


def _has_lost_a_step(today: CycleProbe, stored: CycleProbe, debt: Debt) -> bool:
    """Return whether today's steps lack a purge, or need a capture that has been renamed."""
    for key in (key.partition("#")[0] for key in debt.open_objects):
        now, then = today.layouts[key], stored.layouts[key]
        known = debt.values.keys()
        has_lost_its_id = not now.ids <= known and then.ids <= known
        if has_lost_its_id or len(now.removals) < len(then.removals):
            return True
    return False


def _has_lost_its_readers(today: CycleProbe, debt: Debt, edit: StepsEdited) -> bool:
    """Return whether an object would have no reader left that has found it gone."""
    for key, edited in apply(debt, edit).objects.items():
        readers = today.layouts[key.partition("#")[0]].readers
        if debt.objects[key].gone_for and readers.keys().isdisjoint(edited.gone_for):
            return True
    return False


def has_moved(debt: Debt, current: Probe | None, context: Context) -> bool:
    """Return whether the probe now creates its objects on another system."""
    if not isinstance(current, CycleProbe):
        return False
    then, now = _places(context.redactor.data(debt.recipe)), _places(recipe_of(current, context))
    return then[0][0] != now[0][0]


def _has_every_object(probe: CycleProbe, debt: Debt, edit: StepsEdited) -> bool:
    chores = (edit.new_names.get(chore, chore) for chore in debt.chores)
    has_objects = all(key.partition("#")[0] in probe.layouts for key in debt.objects)
    return has_objects and all(chore in probe.named_steps for chore in chores)


def _stored_steps(debt: Debt, context: Context) -> ChosenSteps | None:
    stored: Any = debt.recipe
    if has_mark(_without_unsent_bodies(stored["probe"])):
        # The steps held secrets, which only the same probe under a new name can supply.
        cycles = (probe for probe in context.probes.values() if isinstance(probe, CycleProbe))
        then = _unnamed(context.redactor.data(stored))
        renamed = [probe for probe in cycles if _unnamed(recipe_of(probe, context)) == then]
        return ChosenSteps(renamed[0], context.targets) if len(renamed) == 1 else None
    targets = {name: _target(name, old, context) for name, old in stored["targets"].items()}
    if None in targets.values():
        return None
    try:
        probe = CycleProbe.model_validate(stored["probe"], context=FROM_A_DEBT)
    except ValidationError:
        return None
    return ChosenSteps(probe, {name: target for name, target in targets.items() if target})


def _new_names(stored: Any, todays: Any) -> dict[str, str]:
    """Return today's name for each stored step whose request is unchanged."""
    then, now = _requests(stored), _requests(todays)
    names: dict[str, str] = {}
    for name, request in then.items():
        same = [other for other in (name, *now) if now.get(other) == request]
        names |= {name: same[0]} if same else {}
    return names


def _requests(recipe: Any) -> dict[str, object]:
    return {
        step_name((part, name)): (
            _system_of(recipe, step),
            {key: value for key, value in step.items() if key not in _NOT_THE_REQUEST},
        )
        for part in ("steps", "teardown")
        for name, step in recipe["probe"].get(part, {}).items()
    }


def _unnamed(recipe: Any) -> object:
    return recipe["probe"] | {"name": ""}, recipe["targets"]


def _without_unsent_bodies(probe: dict[str, Any]) -> object:
    steps = {
        name: {k: v for k, v in step.items() if name not in _NEVER_SENT_AGAIN or k not in _BODIES}
        for name, step in probe["steps"].items()
    }
    return probe | {"steps": steps}


def _places(recipe: Any) -> list[tuple[object, object]]:
    """Return the system and the address to which `create` and each step of `setup` go."""
    creating = [recipe["probe"]["steps"]["create"], *recipe["probe"].get("setup", {}).values()]
    keys = [key for transport in TRANSPORTS for key in (transport.key, *transport.place)]
    return [(_system_of(recipe, step), [step.get(key) for key in keys]) for step in creating]


def _system_of(recipe: Any, step: dict[str, Any]) -> object:
    name = step.get("target") or recipe["probe"].get("target")
    return _system(recipe["targets"].get(name, {}))


def _system(target: dict[str, Any]) -> object:
    """Return what says which system a target is."""
    return [target.get(key) for transport in TRANSPORTS for key in transport.system]


def _target(name: str, stored: dict[str, Any], context: Context) -> Target | None:
    """Return the target as it was or, where that held secrets, today's for the same system."""
    if name in context.targets and _written(context.targets[name]) == stored:
        return context.targets[name]  # the very object, so that it shares a live run's session
    if not has_mark(stored):
        try:
            return Target.model_validate(stored)
        except ValidationError:
            pass
    today = {key: context.redactor.data(_written(t)) for key, t in context.targets.items()}
    system = _system(context.redactor.data(stored))
    alike = [key for key in today if _system(today[key]) == system]
    alike.sort(key=lambda key: (key != name, not has_mark(today[key])))
    return context.targets[alike[0]] if alike else None


def _written(settings: Settings, keys: set[str] | None = None) -> Any:
    return settings.model_dump(mode="json", exclude_unset=True, include=keys)
