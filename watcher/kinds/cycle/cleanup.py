"""Paying a debt: deleting what a cycle created, and settling it once that is seen to be gone."""

import json
from contextlib import suppress

from watcher.base.templates import Values, as_text, names_in, whole_name
from watcher.kinds.context import Interrupted, accepted
from watcher.kinds.cycle.ownership import objection, unmarked
from watcher.kinds.cycle.readers import describe
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.tracker import Tracker
from watcher.kinds.cycle.writes import is_carried_out, is_refused, met_nothing
from watcher.kinds.polling import Progress
from watcher.model.debt import Deletion, Existence
from watcher.model.evidence import Role, Visit
from watcher.transports.http.web import WebTransport


async def remove(tracker: Tracker) -> None:
    """Delete the object outside the cycle's order, if it is shown to be ours.

    The readers have just been asked, unless it is the object's own run and one has shown it.
    """
    delete, late = tracker.probe.steps["delete"], tracker.occasion.late
    if tracker.debt.existence is Existence.NONE:
        return
    if not tracker.can_send(delete):
        missing = ", ".join(sorted(delete.needs - tracker.values.keys()))
        unknown, search = f"its {missing} is not known", tracker.answers.get("find")
        if "find" not in tracker.readers:
            unknown += ", and no find step can look it up"
        elif search and search.shows:
            unknown += ", and find gave no single one beside the marker"
        conclude(tracker, unknown)
        return
    redact = tracker.context.redactor.data  # more may be known as secret than was then
    if redact(tracker.debt.deleted) not in (None, redact(_address(tracker))):  # it went elsewhere
        tracker.update(deletion=Deletion.NOT_SENT, deleted=None)
    absence = tracker.absence()
    by_id = unmarked(tracker, tracker.probe.ids_of("delete"))
    if late and (
        (absence.proven and tracker.debt.witnesses)
        or (by_id and (absence.id_in_doubt or not absence.shown))
    ):
        conclude(tracker)
    elif found := await objection(tracker, "delete"):
        conclude(tracker, found.message)
    else:
        await _delete_now(tracker)


async def _delete_now(tracker: Tracker) -> None:
    await prepare_to_delete(tracker)
    visit = await send_delete(tracker, Role.CLEANUP)
    with suppress(Interrupted):
        await finish_delete(tracker, Role.CLEANUP)
    await confirm(tracker, visit)


async def prepare_to_delete(tracker: Tracker) -> None:
    """Record which readers can tell of the object, and that the delete may arrive."""
    answers = list(tracker.answers.values())
    tracker.first_delete = tracker.debt.deletion in (Deletion.NOT_SENT, Deletion.REFUSED)
    for answer in (each for each in answers if each.shows and not each.foreign):
        tracker.witness(answer)
    if tracker.first_delete:
        tracker.update(blind=tracker.blind_now(), deletion=Deletion.IN_DOUBT)
    tracker.update(deleted=_address(tracker))
    await tracker.remember()


async def send_delete(tracker: Tracker, role: Role) -> Visit:
    step, debt = tracker.probe.steps["delete"], tracker.debt
    tracker.answers.clear()
    tracker.last_write = visit = await tracker.visit("delete", step, role)
    tracker.occasion.deletion = Deletion.IN_DOUBT
    exists = debt.existence is Existence.EXISTS and tracker.first_delete
    missed = met_nothing(step, visit) and (exists or bool(tracker.occasion.showed))
    if not missed and is_carried_out(step, visit, speaks_json=tracker.speaks_json):
        tracker.occasion.deletion = Deletion.ACCEPTED
        if debt.deletion is not Deletion.ACCEPTED:
            tracker.update(deletion=Deletion.ACCEPTED, possible=True)
        tracker.take(step, visit)
        await tracker.remember()
    elif tracker.first_delete and (missed or is_refused(step, visit)):
        tracker.update(deletion=Deletion.REFUSED)
    return visit


async def finish_delete(tracker: Tracker, role: Role) -> Visit | None:
    """The reply from which its windows are timed, if the delete was carried out."""
    step, visit = tracker.probe.steps["delete"], tracker.last_write
    if visit is None or not accepted(step, visit) or met_nothing(step, visit):
        return None
    state, last = await tracker.finish("delete", step, role)
    if state is Progress.FAILED:
        tracker.occasion.deletion = Deletion.IN_DOUBT
        failed = Deletion.REFUSED if tracker.first_delete else Deletion.IN_DOUBT
        tracker.update(deletion=failed, possible=False)
    return last or visit if state is Progress.DONE else None


async def confirm(tracker: Tracker, delete: Visit) -> None:
    """After a delete. The listed reads are enough if they agree, and show the target at work."""

    def is_plain() -> bool:
        absence = tracker.absence()
        return absence.proven and not absence.shown

    # A reader that has shown the object only past a cache must be asked in that way again.
    listed = bool(tracker.answers) and not tracker.looked
    for reader in tracker.readers.values() if listed else ():
        if reader.name in tracker.answers or not tracker.can_send(reader.step):
            continue
        only_copies = all(each.reader.elsewhere for each in tracker.answers.values())
        needed = only_copies and not reader.elsewhere if reader.direct else not is_plain()
        if reader.name in tracker.debt.witnesses or needed:
            tracker.hear(tracker.answer_in(reader, await tracker.visit(reader.name, reader.step)))
    if listed and not is_plain():
        await tracker.ask_the_collection()
    if not (listed and is_plain()):
        await tracker.look()
    taken = tracker.occasion.deletion is Deletion.ACCEPTED
    conclude(tracker, "delete was accepted" if taken else f"delete gave {describe(delete)}")


def conclude(tracker: Tracker, *notes: str) -> None:
    """Settle the object's part of the debt if the answers prove it gone, or else say why not."""
    absence = tracker.absence()
    if absence.proven:
        tracker.update(existence=Existence.NONE, possible=False, note="")
        return
    possible, why = absence.standing()
    parts = [*notes, why if tracker.answers else "", slash_advice(tracker.probe, tracker.values)]
    tracker.update(possible=possible, note="; ".join(filter(None, parts)))


def slash_advice(probe: CycleProbe, values: Values) -> str:
    """For an id like `shelves/a/notes/7`, which few servers take with its slashes encoded."""
    delete = probe.steps["delete"]
    path = delete.path if isinstance(delete.transport, WebTransport) else ""
    for name in sorted(probe.ids.intersection(names_in(path)) - probe.links):
        plain = not whole_name(path) and f"{name}|path" not in path.replace(" ", "")
        if plain and "/" in as_text(values.get(name, "")):
            advice = f"if it is a path, write {{{{ {name} | path }}}}"
            return f"the / in {name} is sent as %2F, so {advice}"
    return ""


def _address(tracker: Tracker) -> str:
    step, ids = tracker.probe.steps["delete"], sorted(tracker.probe.ids_of("delete"))
    place = step.path.replace(" ", "") or as_text(getattr(step, step.transport.key))
    redactor = tracker.context.redactor
    aim = [redactor.text(place), *(tracker.values[name] for name in ids)]
    return redactor.declared.text(json.dumps(aim))
