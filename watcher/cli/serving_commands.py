"""The arguments of the commands that run for long, and of the move to a fleet."""

from typing import Annotated

import typer

from watcher.base.defaults import DEFAULT_IN_FLIGHT
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, JsonOption, LogFormat

app = typer.Typer()

InFlight = Annotated[int, typer.Option(min=1, help="Requests at once, at most.")]
Queues = Annotated[
    list[str] | None,
    typer.Option("--queue", help="In a fleet: a queue to work; may be repeated. Default: default."),
]
Name = Annotated[
    str | None,
    typer.Option(envvar="WATCHER_NAME", help="In a fleet: where runs ran. Default: HOST:PID."),
]
Concurrency = Annotated[int, typer.Option(min=1, help="In a fleet: runs at once, at most.")]
Logs = Annotated[LogFormat, typer.Option(envvar="WATCHER_LOG_FORMAT", case_sensitive=False)]
_CONCURRENCY = 200


@app.command()
def serve(
    listen: Annotated[str, typer.Option(envvar="WATCHER_LISTEN")] = "127.0.0.1:9810",
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Listen beyond loopback without WATCHER_TOKEN.")
    ] = False,
    max_in_flight: InFlight = DEFAULT_IN_FLIGHT,
    log_format: Logs = LogFormat.TEXT,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="In a fleet: leave all runs to others.")
    ] = False,
    queues: Queues = None,
    name: Name = None,
    concurrency: Concurrency = _CONCURRENCY,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
) -> None:
    """Run probes on their schedules, and serve the pages and /metrics."""
    from watcher.cli import serve

    work = serve.Work(max_in_flight, queues or [], name, concurrency)
    serve.serve(config, db, listen, work, log_format, no_auth=no_auth, no_worker=no_worker)


@app.command()
def worker(
    queues: Queues = None,
    name: Name = None,
    concurrency: Concurrency = _CONCURRENCY,
    max_in_flight: InFlight = DEFAULT_IN_FLIGHT,
    log_format: Logs = LogFormat.TEXT,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
) -> None:
    """Run probes from the shared queue of a fleet."""
    from watcher.cli import serve

    work = serve.Work(max_in_flight, queues or [], name, concurrency)
    serve.worker(config, db, work, log_format)


@app.command()
def migrate(
    to: Annotated[str, typer.Option(metavar="URL", help="An empty PostgreSQL database.")],
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """Copy the whole history of a SQLite file to PostgreSQL. The file stays."""
    from watcher.cli import migrate

    migrate.migrate(db, to, json)
