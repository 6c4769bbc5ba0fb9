"""Stored action items and their changes. Rows are only ever added."""

from collections import defaultdict
from dataclasses import replace

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, insert, select

from watcher.monitoring.action_items import (
    ActionChange,
    ActionCorrection,
    ActionEntry,
    ActionItem,
    ActionKind,
    ActionScope,
    ActionStep,
    Occurrence,
)
from watcher.monitoring.handling import CannotBeDone
from watcher.store import events
from watcher.store.tables import action_item_changes as changes
from watcher.store.tables import action_items

_SCOPE = TypeAdapter(ActionScope)
_CHANGE = TypeAdapter(ActionChange)
_AUDIT_SENTENCES = {
    ActionStep.RECORD: "Recorded {0.name}, {0.terms}: {0.text}",
    ActionStep.CORRECT: "Corrected {0.name}, which is now {0.terms}: {0.text}",
    ActionStep.DONE: "Marked {0.name} as done: {0.text}",
    ActionStep.REOPEN: "Reopened {0.name}: {0.text}",
    ActionStep.WITHDRAW: "Withdrew {0.name}: {0.text}",
}


class NoSuchActionItem(LookupError):
    def __init__(self, number: int) -> None:
        super().__init__(f"there is no action {number}; `watcher assign --list` shows the numbers")


def every(connection: Connection, *conditions: ColumnElement[bool]) -> list[ActionItem]:
    """Return the action items that meet the conditions, oldest first."""
    rows = connection.execute(select(action_items).where(*conditions).order_by("id")).all()
    query = select(changes).join(action_items, action_items.c.id == changes.c.action_item)
    by_item = defaultdict(list)
    for row in connection.execute(query.where(*conditions).order_by(changes.c.id)):
        by_item[row.action_item].append(_CHANGE.validate_json(row.change))
    return [
        ActionItem(
            id=row.id,
            kind=ActionKind(row.kind),
            scope=_SCOPE.validate_json(row.scope),
            changes=tuple(by_item[row.id]),
        )
        for row in rows
    ]


def get(connection: Connection, number: int) -> ActionItem:
    if not 0 < number < 2**63 or not (found := every(connection, action_items.c.id == number)):
        raise NoSuchActionItem(number)
    return found[0]


def changed_by(connection: Connection, sending: str | None) -> ActionItem | None:
    """Return the action item that this sending of a form has already recorded or changed."""
    query = select(changes.c.action_item).filter_by(sending=sending)
    number = connection.scalar(query) if sending else None
    return None if number is None else get(connection, number)


def add(
    connection: Connection,
    entry: ActionEntry,
    scope: ActionScope,
    made: Occurrence,
    sending: str | None = None,
) -> ActionItem:
    """Record an action item, unless this `sending` of a form has done so already."""
    if earlier := changed_by(connection, sending):
        return earlier
    added = insert(action_items).values(kind=entry.kind, scope=_SCOPE.dump_json(scope).decode())
    number = connection.execute(added.returning(action_items.c.id)).scalar_one()
    day = entry.due or entry.accept_until
    first = ActionChange(
        step=ActionStep.RECORD, made=made, text=entry.text, owner=entry.owner, day=day
    )
    item = ActionItem(id=number, kind=entry.kind, scope=scope, changes=())
    return _append(connection, item, first, sending)


def change(
    connection: Connection,
    number: int,
    step: ActionStep,
    made: Occurrence,
    typed: ActionCorrection | None = None,
    sending: str | None = None,
    seen_changes: int | None = None,
) -> ActionItem:
    """Take a step on an action item. A step that would change nothing is not stored.

    `seen_changes` is how many changes the person has seen. If there are more, it is refused.
    """
    if earlier := changed_by(connection, sending):
        return earlier
    item = get(connection, number)
    if seen_changes not in (None, len(item.changes)):
        who, present = item.changes[-1].made.by, item.sentence(made.at)
        advice = "If you still want to change it, do so in a review that ends now."
        raise CannotBeDone(f"{who} has changed this since your page was made. {advice} {present}")
    added = item.change(step, made, typed or ActionCorrection())
    return _append(connection, item, added, sending) if added else item


def _append(
    connection: Connection, item: ActionItem, added: ActionChange, sending: str | None
) -> ActionItem:
    row = {"action_item": item.id, "sending": sending, "change": _CHANGE.dump_json(added).decode()}
    connection.execute(insert(changes), row)
    item = replace(item, changes=(*item.changes, added))
    probe = item.scope.subjects[0][0] if len(item.scope.subjects) == 1 else None
    name, sentence = f"{item.kind}_{added.step}", _AUDIT_SENTENCES[added.step].format(item)
    events.add_action(connection, added.made.by, added.made.at, name, sentence, probe)
    return item
