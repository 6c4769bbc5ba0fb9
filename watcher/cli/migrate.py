"""`watcher migrate`: copies a SQLite database to PostgreSQL."""

from typing import Annotated

import typer

from watcher.cli.inputs import open_database
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, JsonOption, UsageError
from watcher.cli.output import emit, say
from watcher.store.copy import copy_history


def migrate(
    url: Annotated[str, typer.Option("--to", metavar="URL", help="An empty PostgreSQL database.")],
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    if "://" in db or "://" not in url:
        raise UsageError("this copies from a SQLite file (--db) to a postgresql:// URL (--to)")
    with open_database(db) as source:
        if not source.exists:
            raise UsageError("there is nothing to copy")
        with open_database(url) as destination:
            rows = copy_history(source, destination)
    if as_json:
        emit({"to": destination.name, "rows": rows})
        return
    copied = f"{rows['runs']:,} runs, {rows['incidents']:,} incidents and all else"
    say(f"Copied {copied} to {destination.name}.")
    say(f"From now on, give that URL as --db: a watcher on {db} would run every probe again.")
