"""Paying a debt: deleting what a cycle created, and settling it once that is seen to be gone."""

import json
from contextlib import suppress

from watcher.core.debts import Deletion, Existence
from watcher.core.evidence import Role, Visit
from watcher.core.templates import Values, as_text, names_in, whole_name
from watcher.kinds.context import Interrupted, accepted
from watcher.kinds.cycle.account import Account
from watcher.kinds.cycle.answers import told
from watcher.kinds.cycle.ownership import objection, unmarked
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.writes import is_carried_out, is_refused
from watcher.kinds.polling import Progress


async def remove(account: Account) -> None:
    """Delete the object outside the cycle's order, if it is shown to be ours.

    The readers have just been asked, unless it is the object's own run and one has shown it.
    """
    delete, late = account.probe.steps["delete"], account.occasion.late
    if account.debt.existence is Existence.NONE:
        return
    if not account.can_send(delete):
        missing = ", ".join(sorted(delete.needs - account.values.keys()))
        unknown, search = f"its {missing} is not known", account.answers.get("find")
        if "find" not in account.readers:
            unknown += ", and no find step can look it up"
        elif search and search.shows:
            unknown += ", and find gave no single one beside the marker"
        conclude(account, unknown)
        return
    if account.debt.deleted not in (None, _address(account)):  # that one went somewhere else
        account.update(deletion=Deletion.NOT_SENT, deleted=None)
    absence = account.absence()
    by_id = unmarked(account, account.probe.ids_of("delete"))
    if late and (
        (absence.proven and account.debt.witnesses)
        or (by_id and (absence.id_in_doubt or not absence.shown))
    ):
        conclude(account)
    elif found := await objection(account, "delete"):
        conclude(account, found.message)
    else:
        await _delete_now(account)


async def _delete_now(account: Account) -> None:
    await prepare_to_delete(account)
    visit = await send_delete(account, Role.CLEANUP)
    with suppress(Interrupted):
        await finish_delete(account, Role.CLEANUP)
    await confirm(account, visit)


async def prepare_to_delete(account: Account) -> None:
    """Record which readers can tell of the object, and that the delete may arrive."""
    answers = list(account.answers.values())
    account.first_delete = account.debt.deletion in (Deletion.NOT_SENT, Deletion.REFUSED)
    for answer in (each for each in answers if each.shows and not each.foreign):
        account.witness(answer)
    if account.first_delete:
        account.update(blind=account.blind_now(), deletion=Deletion.IN_DOUBT)
    account.update(deleted=_address(account))
    await account.remember()


async def send_delete(account: Account, role: Role) -> Visit:
    step, debt = account.probe.steps["delete"], account.debt
    account.answers.clear()
    account.last_write = visit = await account.visit("delete", step, role)
    account.occasion.deletion = Deletion.IN_DOUBT
    if is_carried_out(step, visit, speaks_json=account.speaks_json):
        account.occasion.deletion = Deletion.ACCEPTED
        if debt.deletion is not Deletion.ACCEPTED:
            account.update(deletion=Deletion.ACCEPTED, possible=True)
        account.take(step, visit)
        await account.remember()
    elif account.first_delete and is_refused(visit):
        account.update(deletion=Deletion.REFUSED)
    return visit


async def finish_delete(account: Account, role: Role) -> Visit | None:
    """The reply from which its windows are timed, if the delete was carried out."""
    step, visit = account.probe.steps["delete"], account.last_write
    if visit is None or not accepted(step, visit):
        return None
    state, last = await account.finish("delete", step, role)
    if state is Progress.FAILED:
        account.occasion.deletion = Deletion.IN_DOUBT
        failed = Deletion.REFUSED if account.first_delete else Deletion.IN_DOUBT
        account.update(deletion=failed, possible=False)
    return last or visit if state is Progress.DONE else None


async def confirm(account: Account, delete: Visit) -> None:
    """After a delete. The listed reads are enough if they agree, and show the target at work."""

    def is_plain() -> bool:
        absence = account.absence()
        return absence.proven and not absence.shown

    # A reader that has shown the object only past a cache must be asked in that way again.
    listed = bool(account.answers) and not account.looked
    for reader in account.readers.values() if listed else ():
        if reader.name in account.answers or not account.can_send(reader.step):
            continue
        if reader.name in account.debt.witnesses or not (reader.direct or is_plain()):
            account.hear(account.answer_in(reader, await account.visit(reader.name, reader.step)))
    if listed and not is_plain():
        await account.ask_the_collection()
    if not (listed and is_plain()):
        await account.look()
    taken = account.occasion.deletion is Deletion.ACCEPTED
    conclude(account, "delete was accepted" if taken else f"delete gave {told(delete)}")


def conclude(account: Account, *notes: str) -> None:
    """Settle the object's part of the debt if the answers prove it gone, or else say why not."""
    absence = account.absence()
    if absence.proven:
        account.update(existence=Existence.NONE, possible=False, note="")
        return
    possible, why = absence.standing()
    parts = [*notes, why if account.answers else "", slash_advice(account.probe, account.values)]
    account.update(possible=possible, note="; ".join(filter(None, parts)))


def slash_advice(probe: CycleProbe, values: Values) -> str:
    """For an id like `shelves/a/notes/7`, which few servers take with its slashes encoded."""
    path = probe.steps["delete"].path
    for name in sorted(probe.ids.intersection(names_in(path)) - probe.links):
        plain = not whole_name(path) and f"{name}|path" not in path.replace(" ", "")
        if plain and "/" in as_text(values.get(name, "")):
            return (
                f"the / in {name} is sent as %2F, so if it is a path, write {{{{ {name} | path }}}}"
            )
    return ""


def _address(account: Account) -> str:
    step, ids = account.probe.steps["delete"], sorted(account.probe.ids_of("delete"))
    aim = [step.tool or step.path.replace(" ", ""), *(account.values[name] for name in ids)]
    return account.context.redactor.text(json.dumps(aim))
