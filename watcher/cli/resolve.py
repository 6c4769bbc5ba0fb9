"""`watcher resolve`: resolves an incident by hand."""

import time

from watcher.cli.one_incident import say_incident
from watcher.cli.options import (
    CONFIG,
    DB,
    AsOption,
    ConfigOption,
    DbOption,
    IncidentArgument,
    JsonOption,
)
from watcher.cli.people import actor_named
from watcher.store import incidents


def resolve(
    number: IncidentArgument,
    name: AsOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    by = actor_named(name)
    say_incident(db, lambda c: incidents.resolve(c, number, by, time.time()), as_json)
