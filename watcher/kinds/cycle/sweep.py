"""Retrying the debts that earlier runs left, on the system where they were made."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import JsonValue, ValidationError

from watcher.base.fields import Settings
from watcher.base.redaction import has_mark
from watcher.base.templates import names_in
from watcher.checks.expect import holds
from watcher.checks.login_pages import asks_for_a_password
from watcher.kinds.context import Context, accepted, captures_of
from watcher.kinds.cycle.cleanup import remove
from watcher.kinds.cycle.contents import reports_an_error
from watcher.kinds.cycle.login import account_of, is_login
from watcher.kinds.cycle.readers import describe
from watcher.kinds.cycle.settings import CycleProbe, SetupStep
from watcher.kinds.cycle.teardown import tear_down
from watcher.kinds.cycle.tracker import Tracker
from watcher.kinds.stores import StoreUnavailable
from watcher.model.debt import Debt
from watcher.model.evidence import Visit
from watcher.settings.probe import Probe
from watcher.transports.settings import Target
from watcher.transports.table import TRANSPORTS

Plan = tuple[CycleProbe, Mapping[str, Target]]

_UNSENT, _BODIES = ("create", "update"), ("json", "form", "body", "arguments", "params", "stdin")


def recipe(probe: CycleProbe, context: Context) -> dict[str, JsonValue]:
    """What a debt keeps of the settings."""
    parts = {"name", "kind", "target", "timeout", "steps", "order", "stale", "setup", "teardown"}
    targets = {name: _written(context.targets[name]) for name in sorted(probe.target_names())}
    settings = {"probe": _written(probe, parts), "targets": targets}
    return context.redactor.data(settings)


async def sweep(
    debt: Debt, current: Probe | None, context: Context, *, beside: Tracker | None = None
) -> Debt | None:
    """Try to settle a debt. Returns what became of it, or None if someone else holds it.

    `beside` is the tracker of a run of `current` whose object exists meanwhile.
    """
    try:
        claimed = await context.debts.claim(debt.marker)
    except StoreUnavailable:
        return None
    if claimed is None:
        return None
    plan = _plan(claimed, current, context)
    if plan is None:
        note = f"the config no longer has the credentials for {claimed.address}"
        claimed = replace(claimed, note=note)
        try:
            await context.debts.save(claimed)
        finally:
            await context.debts.release(claimed)
        return claimed
    probe, targets = plan
    beside = beside if probe is current else None
    if probe.setup and not beside:  # a session of its own, so that it logs no run in or out
        targets = {name: targets[name].model_copy() for name in probe.target_names()}
    tracker = Tracker(probe, targets, replace(claimed, note=""), context)
    tracker.occasion.late, tracker.beside = True, beside
    try:
        await _pay(tracker, account_of(*plan))
    finally:
        await tracker.close()
    return tracker.debt


async def _pay(tracker: Tracker, credentials: str) -> None:
    if refused := await _log_in(tracker):
        tracker.update(note=refused)
        return
    if tracker.beside:  # what cannot see that run's object says nothing of this one
        blind = set(tracker.beside.blind_now()) - set(tracker.debt.witnesses)
        tracker.update(blind=tuple(sorted(blind.union(tracker.debt.blind))))
    tracker.occasion.other_account = tracker.debt.account not in (None, credentials)
    await tracker.look()
    shown = {name for name, each in tracker.answers.items() if each.shows and not each.cached}
    if tracker.occasion.other_account and any(tracker.readers[n].step.auth for n in shown):
        # These credentials see it too: they were renewed, or reach the same objects.
        tracker.occasion.other_account = False
        shapes = {name: shape for name, shape in tracker.debt.shapes.items() if name in shown}
        tracker.update(account=credentials, witnesses=tuple(shapes), shapes=shapes)
    await remove(tracker)
    await tear_down(tracker)


async def _log_in(tracker: Tracker) -> str | None:
    """Repeat the reads and logins of `setup`. Returns why a login failed, if one did."""
    probe = tracker.probe
    # The object is where it was put, even if a read in setup would choose another place today.
    places = set(names_in([step.path for step in probe.steps.values()])) & tracker.values.keys()
    for name, step in probe.setup.items():
        login = is_login(probe, step)
        if not login and not (step.is_safe and step.login is None and tracker.can_send(step)):
            continue
        if beside := tracker.beside:  # a new login could end that run's session
            shared = (step.capture.keys() - places) & beside.values.keys()
            tracker.values |= {key: beside.values[key] for key in shared}
            continue
        visit = await tracker.visit(f"setup.{name}", step)
        found = captures_of(step, visit).values
        tracker.values |= {key: value for key, value in found.items() if key not in places}
        if login and not _let_in(step, visit):
            return f"could not log in: setup.{name} gave {describe(visit)}"
    return None


def _let_in(login: SetupStep, visit: Visit) -> bool:
    """Many sites answer a wrong password with a 200, and the form again or an error."""
    if not (accepted(login, visit) and holds(login.expect, visit)):
        return False
    reply = visit.replies[-1]
    return login.expect.reads_body or not (asks_for_a_password(reply) or reports_an_error(reply))


def _plan(debt: Debt, current: Probe | None, context: Context) -> Plan | None:
    """Today's steps if they still create at the same place, so that a corrected delete helps."""
    stored: Any = debt.recipe
    then = _places(context.redactor.data(stored))  # more may be known as secret than was then
    if isinstance(current, CycleProbe) and _places(recipe(current, context)) == then:
        return current, context.targets
    targets = {name: _target(name, old, context) for name, old in stored["targets"].items()}
    if has_mark(_less_unsent(stored["probe"])):  # under a new name, it still has their secrets
        cycles = (each for each in context.probes.values() if isinstance(each, CycleProbe))
        then = context.redactor.data(stored)
        renamed = [each for each in cycles if _unnamed(recipe(each, context)) == _unnamed(then)]
        return (renamed[0], context.targets) if len(renamed) == 1 else None
    if None in targets.values():
        return None
    try:
        probe = CycleProbe.model_validate(stored["probe"])
    except ValidationError:
        return None
    return probe, {name: target for name, target in targets.items() if target}


def _unnamed(settings: Any) -> object:
    return settings["probe"] | {"name": ""}, settings["targets"]


def _less_unsent(probe: dict[str, Any]) -> object:
    """A probe's settings without the bodies of the writes that no sweep sends."""
    steps = {
        name: {k: v for k, v in step.items() if name not in _UNSENT or k not in _BODIES}
        for name, step in probe["steps"].items()
    }
    return probe | {"steps": steps}


def _places(settings: Any) -> object:
    probe = settings["probe"]
    creating = [probe["steps"]["create"], *probe.get("setup", {}).values()]
    bases = [settings["targets"].get(s.get("target") or probe.get("target"), {}) for s in creating]
    keys = [key for each in TRANSPORTS for key in (each.key, *each.place)]
    aims = [[step.get(key) for key in keys] for step in creating]
    return list(zip(map(_system, bases), aims, strict=True))


def _system(target: dict[str, Any]) -> object:
    """What says which system a target is. A server's `env` may name its store."""
    return [target.get(key) for each in TRANSPORTS for key in each.system]


def _target(name: str, stored: dict[str, Any], context: Context) -> Target | None:
    """The target as it was, or, where that held secrets, today's for the same system."""
    if not has_mark(stored):
        try:
            return Target.model_validate(stored)
        except ValidationError:
            pass
    today = {key: context.redactor.data(_written(each)) for key, each in context.targets.items()}
    system = _system(context.redactor.data(stored))
    alike = [key for key in today if _system(today[key]) == system]
    alike.sort(key=lambda key: (key != name, not has_mark(today[key])))
    return context.targets[alike[0]] if alike else None


def _written(settings: Settings, keys: set[str] | None = None) -> Any:
    return settings.model_dump(mode="json", exclude_unset=True, include=keys)
