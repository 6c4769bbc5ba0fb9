"""`watcher ack`: acknowledges an incident."""

import time

from watcher.cli.one_incident import say_incident
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, IncidentArgument, JsonOption
from watcher.store import incidents


def ack(
    number: IncidentArgument,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    say_incident(
        db, lambda connection: incidents.acknowledge(connection, number, time.time()), as_json
    )
