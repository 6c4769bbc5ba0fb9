"""Which action items are listed, in a review and elsewhere, and in which order."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from sqlalchemy import Connection

from watcher.base.redaction import Redactor
from watcher.config.loaded import Config
from watcher.monitoring.action_items import ActionItem, ActionState
from watcher.reports.review.period import Period
from watcher.reports.review.selection import Selection
from watcher.settings.label_filter import LabelFilter
from watcher.store import action_items, states

_MOST_URGENT_FIRST = list(ActionState)
_IN_FORCE = (ActionState.OVERDUE, ActionState.OPEN, ActionState.ACCEPTED)


def without_secrets(action: ActionItem, redactor: Redactor) -> ActionItem:
    """The config may have gained a secret since the text was typed."""
    hide = redactor.text
    changes = tuple(
        replace(c, text=c.text and hide(c.text), owner=c.owner and hide(c.owner))
        for c in action.changes
    )
    about = action.scope.about and hide(action.scope.about)
    return replace(action, changes=changes, scope=replace(action.scope, about=about))


def most_urgent_first(actions: Iterable[ActionItem], now: float) -> list[ActionItem]:
    return sorted(
        actions, key=lambda a: (_MOST_URGENT_FIRST.index(a.state(now)), a.day or date.max)
    )


def current_in(period: Period, actions: Iterable[ActionItem]) -> list[ActionItem]:
    """Return the action items that had not yet ended when the period began."""

    def is_current(action: ActionItem) -> bool:
        if action.closing:
            return action.closing.made.at >= period.since
        return action.state(period.since) is not ActionState.EXPIRED

    return most_urgent_first(filter(is_current, actions), period.until)


def listed_now(
    connection: Connection,
    config: Config | None,
    labels: LabelFilter,
    now: float,
    *,
    with_ended: bool,
) -> list[ActionItem]:
    """Return a team's action items, oldest first. Without a config, there are no teams."""
    found = [a for a in action_items.every(connection) if with_ended or a.state(now) in _IN_FORCE]
    if config is None:
        return found
    selection = Selection.of(config, labels, states.every(connection) if labels.is_set else {})
    return [without_secrets(a, config.redactor) for a in found if selection.has_action(a.scope)]
