"""`watcher assign`: records an action or an accepted risk, or lists or changes those recorded."""

import time
from pathlib import Path
from typing import Annotated

import typer

from watcher.base.fields import suggest
from watcher.base.text import clip
from watcher.cli.entries import parse_entry
from watcher.cli.inputs import load_config, open_database, team_named
from watcher.cli.options import (
    CONFIG,
    DB,
    AsOption,
    ConfigOption,
    DbOption,
    JsonOption,
    LabelOption,
    UsageError,
)
from watcher.cli.output import emit, say, table
from watcher.cli.people import actor_named
from watcher.cli.review import built_review, period_from
from watcher.config.load import load
from watcher.config.loaded import Config
from watcher.config.problems import ConfigError
from watcher.monitoring.action_items import (
    ActionCorrection,
    ActionEntry,
    ActionItem,
    ActionScope,
    ActionStep,
    Occurrence,
)
from watcher.monitoring.handling import CannotBeDone
from watcher.reports.review.actions import listed_now, most_urgent_first, without_secrets
from watcher.reports.review.decisions import agenda
from watcher.reports.review.period import Period
from watcher.reports.review.scopes import scope_of_incident, scope_of_item
from watcher.settings.label_filter import EVERY_PROBE, Team
from watcher.store import action_items, incidents

_DATE = "Such as 2027-01-15, friday, 'next week' or 2w."
_REVIEW = "The period of the review in which this is decided, as for `watcher review`."
_USAGE = (
    "give TEXT --owner NAME to record an action, TEXT --accept-until DATE to accept a risk, "
    "or one of --list, --done ID, --correct ID, --withdraw ID and --reopen ID"
)


def assign(
    text: Annotated[
        str | None, typer.Argument(metavar="[TEXT]", help="What will be done, or why not.")
    ] = None,
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Who will do it.")] = None,
    due: Annotated[str | None, typer.Option(metavar="DATE", help=_DATE)] = None,
    accept_until: Annotated[
        str | None, typer.Option(metavar="DATE", help="Accept the risk until this day instead.")
    ] = None,
    incident: Annotated[
        int | None, typer.Option(metavar="ID", help="The incident that this answers.")
    ] = None,
    item: Annotated[
        str | None, typer.Option(metavar="KEY", help="The item of the review that this answers.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="T", help=_REVIEW)] = None,
    until: Annotated[str | None, typer.Option(metavar="T", help="The end of that period.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show what is still in force.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="List what has ended too.")] = False,
    done: Annotated[int | None, typer.Option(metavar="ID", help="Mark an action done.")] = None,
    correct: Annotated[
        int | None, typer.Option(metavar="ID", help="Give it a new text, owner or date.")
    ] = None,
    withdraw: Annotated[int | None, typer.Option(metavar="ID", help="Take it back.")] = None,
    reopen: Annotated[
        int | None, typer.Option(metavar="ID", help="Undo --done or --withdraw.")
    ] = None,
    labels: LabelOption = None,
    name: AsOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    fields = {"text": text, "owner": owner, "due": due, "accept_until": accept_until}
    numbers = {"done": done, "correct": correct, "withdraw": withdraw, "reopen": reopen}
    steps = [(ActionStep(step), number) for step, number in numbers.items() if number is not None]
    is_new = any(value is not None for value in fields.values()) and correct is None
    has_subject = item is not None or incident is not None
    if len(steps) + is_new + (listing or everything) != 1 or (has_subject and not is_new):
        raise UsageError(_USAGE)
    team, now = team_named(path, labels), time.time()
    if listing or everything:
        _list(path, db, team, with_ended=everything, as_json=as_json)
        return
    period = period_from(since, until, now)
    made = Occurrence(by=actor_named(name), at=now, review_until=period.until)
    try:
        if steps:
            typed = parse_entry(ActionCorrection, fields, path)
            with open_database(db) as database, database.writing() as connection:
                action = action_items.change(connection, steps[0][1], steps[0][0], made, typed)
        else:
            entry = parse_entry(ActionEntry, fields, path)
            scope = _scope(path, db, team, period, item, incident)
            with open_database(db, create=True) as database, database.writing() as connection:
                action = action_items.add(connection, entry, scope, made)
    except (CannotBeDone, action_items.NoSuchActionItem, incidents.NoSuchIncident) as error:
        raise UsageError(str(error)) from None
    action = without_secrets(action, config.redactor) if (config := _config_at(path)) else action
    if as_json:
        emit(action.record(now))
    else:
        say(action.sentence(now))


def _config_at(path: Path) -> Config | None:
    """Return the config if it loads. An action can be recorded and read without one."""
    try:
        return load(path)
    except ConfigError:
        return None


def _scope(
    path: Path, db: str, team: Team | None, period: Period, key: str | None, incident: int | None
) -> ActionScope:
    labels = team.labels if team else EVERY_PROBE
    if key is not None and incident is not None:
        raise UsageError("give either --item or --incident, and not both")
    if incident is not None:
        with open_database(db) as database, database.reading() as connection:
            return scope_of_incident(incidents.get(connection, incident), labels, time.time())
    if key is None:
        return ActionScope(team=labels)
    items = agenda(built_review(load_config(path), db, period, time.time(), team))
    if (item := items.item(key)) is None:
        hint = suggest(key, (known.item for known in items.to_decide))
        raise UsageError(f"--item: the review of {period.words} has no item {key!r}; {hint}")
    return scope_of_item(item, labels)


def _list(path: Path, db: str, team: Team | None, *, with_ended: bool, as_json: bool) -> None:
    config, labels, now = _config_at(path), team.labels if team else EVERY_PROBE, time.time()
    with open_database(db) as database, database.reading() as connection:
        found = listed_now(connection, config, labels, now, with_ended=with_ended)
    found = most_urgent_first(found, now)
    if as_json:
        for action in found:
            emit(action.record(now))
    elif found:
        table(["id", "state", "owner", "date", "text"], [_row(action, now) for action in found])
    else:
        say("There are no open actions or accepted risks.")


def _row(action: ActionItem, now: float) -> list[str]:
    day = str(action.day or "")
    return [str(action.id), action.state(now), action.owner or "", day, clip(action.text)]
