"""The words for a review's action items, and for what is shown beside each of its items."""

from collections import Counter
from collections.abc import Iterator

from watcher.base.text import clip, first_names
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
    telling = [i for i in item.related if i.notes or i.tickets or is_open(i, until)]
    shown = sorted(telling, key=lambda i: not (i.notes or i.tickets))[:_MOST_BESIDE]
    for incident in shown:
        path = f"/incidents/{incident.id}"
        yield Cell(f"Incident {incident.id}", _story(incident, until), path=path)
    numbers = {incident.id for incident in shown}
    if others := [str(number) for number in item.incidents if number not in numbers]:
        noun = ("other " if shown else "") + ("incident" if len(others) == 1 else "incidents")
        link = f"/incidents/{others[0]}" if len(others) == 1 else None
        yield Cell(f"See {noun} {first_names(others)}", path=link)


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
