"""The words for a review's action items, and for what is shown beside each of its items."""

from collections import Counter
from collections.abc import Iterator

from watcher.base.text import clip, counted, first_names
from watcher.base.time import day_of
from watcher.monitoring.action_items import ActionItem, ActionState
from watcher.monitoring.incidents import Incident
from watcher.reports.review.decisions import Decision
from watcher.reports.review.figures import Review
from watcher.reports.review.incidents import is_open
from watcher.reports.review.outline import Cell

MOST_ACTIONS = 100
_MOST_BESIDE = 3
_TONES = {ActionState.OVERDUE: "bad", ActionState.EXPIRED: "warn", ActionState.DONE: "good"}


def tally(review: Review) -> str:
    """Say how many action items are in each state, such as `1 overdue, 2 open`."""
    states = Counter(action.state(review.period.current.until) for action in review.actions)
    return ", ".join(f"{count:,} {state}" for state, count in states.items())


def action_line(action: ActionItem, until: float) -> Cell:
    """Return an action item's state as a badge, with the sentences about it as the aside."""
    state, made = action.state(until), action.recorded
    sentences = [f"{action.name.capitalize()}, {action.terms}."]
    where = " in this review" if made.at >= until else ""
    sentences.append(f"Recorded{where} by {made.by} on {day_of(made.at)}.")
    if closing := action.closing:
        verb = "Marked done" if state is ActionState.DONE else "Withdrawn"
        sentences.append(f"{verb} by {closing.made.by} on {day_of(closing.made.at)}.")
    return Cell(state.value, " ".join(sentences), _TONES.get(state, "plain"))


def beside(item: Decision, until: float) -> Iterator[Cell]:
    """Yield the lines below an item: why it is back, its actions, and its incidents' notes."""
    if item.asked_again:
        yield Cell("Asked again", item.asked_again)
    for action in item.action_items[:_MOST_BESIDE]:
        words = f"{clip(action.text)} ({action.state(until)}; {action.terms})"
        yield Cell(action.name.capitalize(), words)
    related = sorted(item.related, key=lambda i: (not (i.notes or i.ticket), not is_open(i, until)))
    for incident in related[:_MOST_BESIDE]:
        yield Cell(
            f"Incident {incident.id}", _story(incident, until), path=f"/incidents/{incident.id}"
        )
    if (more := len(related) - _MOST_BESIDE) > 0:
        yield Cell(counted(more, "more incident"))


def _story(incident: Incident, until: float) -> str:
    parts = ["Still open." if is_open(incident, until) else "Resolved."]
    if incident.acknowledged_by:
        parts.append(f"Acknowledged by {incident.acknowledged_by}.")
    if incident.tickets:
        parts.append(f"Ticket: {first_names([clip(t, 80) for t in reversed(incident.tickets)])}.")
    for note in incident.notes[-_MOST_BESIDE:]:
        author = f" by {note.by}" if note.by else ""
        parts.append(f"Note{author} on {day_of(note.at)}: “{clip(note.text)}”")
    return " ".join(parts)
