"""`incidents`, `ack`, `resolve`, `note`, `record` and `silence`. The daemon reads the same rows."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from sqlalchemy import Connection

from watcher.base.fields import Settings, suggest
from watcher.base.text import clip
from watcher.base.time import clock_time
from watcher.cli.inputs import choose, open_database
from watcher.cli.options import UsageError
from watcher.cli.output import Cell, emit, note, say, styled, table
from watcher.config.load import load
from watcher.config.problems import ConfigError, explain
from watcher.monitoring.entries import FaultEntry, NoteEntry, SilenceEntry
from watcher.monitoring.incidents import Incident
from watcher.monitoring.muting import Silence
from watcher.monitoring.notices import unseen_for
from watcher.store import incidents, silences, states

_RECENT = 20

S = TypeVar("S", bound=Settings)


def _entry(model: type[S], fields: dict[str, str | None]) -> S:
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        return model.model_validate(given, context={"now": time.time()})
    except ValidationError as error:
        told = [
            "".join(f"{_spelled(str(key))}: " for key in place) + message
            for place, message in explain(error)
        ]
        raise UsageError("\n".join(told)) from None


def screened(path: Path, fields: dict[str, str | None]) -> dict[str, str | None]:
    """Without the config's secrets, if it can be loaded; these commands do not need it."""
    try:
        config = load(path)
    except ConfigError:
        return fields
    promises = [each.name for each in config.shared.promises]
    if (promise := fields.get("promise")) and promise not in promises:
        note(f"The config has no promise {promise!r}; {suggest(promise, promises)}")
    typed = ("summary", "text", "ticket", "reason")
    return fields | {key: config.redactor.data(fields[key]) for key in fields if key in typed}


def _spelled(field: str) -> str:
    return field.upper() if field in ("summary", "text") else "--" + field.replace("_", "-")


def list_incidents(db: str, number: int | None, only_open: bool, as_json: bool) -> None:
    if number is not None:
        _on_one(db, lambda connection: incidents.get(connection, number), as_json)
        return
    with open_database(db) as database, database.reading() as connection:
        if as_json:
            for incident in incidents.latest(connection, is_open=only_open or None):
                emit(incident.record())
            return
        found = incidents.latest(connection, is_open=True)
        ended = [] if only_open else incidents.latest(connection, is_open=False, limit=_RECENT + 1)
    rows: list[list[Cell]] = [
        [
            str(each.id),
            _state(each),
            each.probe or "-",
            each.reason or "(recorded)",
            each.layer,
            clock_time(each.detected_at),
            unseen_for(each),
            clip(each.summary, 80),
        ]
        for each in [*found, *ended[:_RECENT]]
    ]
    if not rows:
        say(f"There are no {'open ' * only_open}incidents.")
        return
    table(["id", "state", "probe", "reason", "layer", "detected", "unseen for", "summary"], rows)
    if len(ended) > _RECENT:
        note(f"Of the resolved, these are the latest {_RECENT}; --json prints all.")


def _state(incident: Incident) -> Cell:
    if incident.resolved_at is not None:
        return styled("resolved", "green")
    return (
        styled("acknowledged", "yellow") if incident.acknowledged_at else styled("OPEN", "bold red")
    )


def _on_one(
    db: str, work: Callable[[Connection], Incident], as_json: bool, *, create: bool = False
) -> None:
    with open_database(db, create=create) as database, database.writing() as connection:
        try:
            incident = work(connection)
        except incidents.NoSuchIncident as error:
            raise UsageError(str(error)) from None
    record = incident.record()
    if as_json:
        emit(record)
        return
    say(f"Incident {incident.id}: ", _state(incident), f"  {incident.summary}")
    apart = ("id", "summary", "notes", "detection_min_seconds", "detection_max_seconds")
    rows = [[k.replace("_", " "), str(v)] for k, v in record.items() if v and k not in apart]
    rows.append(["unseen for", unseen_for(incident)])
    rows += [[f"note {clock_time(each.at)}", each.text] for each in incident.notes]
    table([], rows, indent="  ")


def acknowledge(db: str, number: int, as_json: bool) -> None:
    _on_one(db, lambda connection: incidents.acknowledge(connection, number, time.time()), as_json)


def resolve(db: str, number: int, as_json: bool) -> None:
    _on_one(db, lambda connection: incidents.resolve(connection, number, time.time()), as_json)


def add_note(db: str, number: int, fields: dict[str, str | None], as_json: bool) -> None:
    entry = _entry(NoteEntry, fields)
    _on_one(db, lambda connection: incidents.note(connection, number, entry, time.time()), as_json)


def record(db: str, fields: dict[str, str | None], as_json: bool) -> None:
    entry = _entry(FaultEntry, fields)
    _on_one(db, lambda connection: incidents.record(connection, entry), as_json, create=True)


def silence(
    db: str, fields: dict[str, str | None], known: Callable[[], list[str]], as_json: bool
) -> None:
    """`known` gives the config's probes, for one that no daemon has loaded yet."""
    entry = _entry(SilenceEntry, fields)
    with open_database(db, create=True) as database:
        with database.reading() as connection:
            names = [name for name, row in states.every(connection).items() if row.configured]
        try:
            choose(names, [entry.probe])
        except UsageError:
            choose([*names, *known()], [entry.probe])
        with database.writing() as connection:
            added = silences.add(connection, entry, time.time())
    _say_silences([added], as_json)


def list_silences(db: str, as_json: bool) -> None:
    with open_database(db) as database, database.reading() as connection:
        found = silences.active(connection, time.time())
    _say_silences(found, as_json)


def end_silence(db: str, number: int, as_json: bool) -> None:
    with open_database(db) as database, database.writing() as connection:
        ended = silences.end(connection, number, time.time())
    if ended is None:
        raise UsageError(
            f"silence {number} is not in force; `watcher silence --list` shows those that are"
        )
    _say_silences([ended], as_json)


def _say_silences(found: list[Silence], as_json: bool) -> None:
    if as_json:
        for each in found:
            emit(each.record())
    elif found:
        rows = [[str(each.id), each.probe, clock_time(each.ends_at), each.reason] for each in found]
        table(["silence", "probe", "until", "reason"], rows)
    else:
        say("No silence is in force.")
