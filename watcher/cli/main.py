"""The `watcher` command: its subcommands and their arguments."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from watcher.base.defaults import AT_ONCE
from watcher.cli import ledger_commands, proving_commands, review_commands, serving_commands
from watcher.cli.options import (
    CONFIG,
    DB,
    ConfigOption,
    DbOption,
    JsonOption,
    ProbesArgument,
    UsageError,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they print local variables, and so secrets
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"watcher {version('latency-watcher')}")
        raise typer.Exit


@app.callback()
def _watcher(
    _: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Finds silent regressions, and says how long they lived unseen.

    Exit status: 0 good, 1 something checked is bad, 2 bad config or usage.
    """


@app.command()
def demo(
    listen: Annotated[
        str | None, typer.Option(help="Default: 127.0.0.1:9810, or any free port.")
    ] = None,
    duration: Annotated[
        str | None, typer.Option("--for", help="Stop after this long, such as 30s.")
    ] = None,
) -> None:
    """Start a practice site and a watcher on it, and see faults caught."""
    from watcher.cli import demo

    raise typer.Exit(demo.demo(listen, duration))


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    """Write a starter config, examples, alert rules and dashboards. Overwrites nothing."""
    from watcher.cli import init

    init.init(folder)


@app.command()
def validate(config: ConfigOption = CONFIG, db: DbOption = DB, json: JsonOption = False) -> None:
    """Check the config and show each probe's next slots. Sends nothing."""
    from watcher.cli import validate

    validate.validate(config, json)


@app.command()
def schema() -> None:
    """Print the JSON Schema of the config, for editors."""
    from watcher.cli import validate

    validate.schema()


@app.command()
def run(
    probes: ProbesArgument = None,
    repeat: Annotated[int, typer.Option(min=1, max=1_000_000, help="Runs of each probe.")] = 1,
    concurrency: Annotated[int, typer.Option(min=1, max=10_000, help="Probes at once.")] = AT_ONCE,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """Run probes now, by default all that are not paused. Moves no schedule or metric."""
    from watcher.cli import run

    raise typer.Exit(run.run(config, db, probes or [], repeat, concurrency, json))


@app.command()
def trigger(
    probes: Annotated[list[str], typer.Argument(metavar="PROBE...", help="Names or globs.")],
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the verdict.")] = False,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """Ask the running daemon for a run now, which counts like a scheduled one."""
    from watcher.cli import trigger

    raise typer.Exit(trigger.trigger(db, probes, wait, json))


@app.command()
def runs(
    probes: ProbesArgument = None,
    failed: Annotated[bool, typer.Option("--failed", help="Failed runs only.")] = False,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", min=1, help="Default: 50; with --json, all.")
    ] = None,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """List stored runs, newest first."""
    from watcher.cli import runs

    runs.list_runs(db, probes or [], failed, limit, json)


@app.command()
def show(
    run: Annotated[str, typer.Argument(metavar="RUN", help="An id, or its beginning.")],
    full: Annotated[
        bool, typer.Option("--full", help="Every poll, with all headers and bodies.")
    ] = False,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write its screenshots there.")
    ] = None,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """Print one run as a timeline of its requests."""
    from watcher.cli import runs

    runs.show(db, run, full, save, json)


@app.command()
def recheck(
    run: Annotated[str, typer.Argument(metavar="RUN", help="An id, or its beginning.")],
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """Read a run's conversation or video job again. Sends no prompt."""
    from watcher.cli import recheck

    raise typer.Exit(recheck.recheck(config, db, run, json))


@app.command()
def login(
    probe: Annotated[str, typer.Argument(metavar="PROBE")],
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
) -> None:
    """Open a browser for you to log in, and save the session for a chat_page probe."""
    from watcher.cli import login

    raise typer.Exit(login.login(config, probe))


@app.command()
def accept(
    probe: Annotated[str, typer.Argument(metavar="PROBE", help="A name or a glob.")],
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """Approve the list of tools that a probe last saw."""
    from watcher.cli import accept

    accept.accept(db, probe, json)


@app.command()
def cleanup(
    forget: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MARKER",
            help="Drop a leftover from the list, or with `possible` all of those; sends nothing.",
        ),
    ] = None,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """Try again to delete what cycles have left behind."""
    from watcher.cli import cleanup

    raise typer.Exit(
        cleanup.forget(db, forget, json) if forget else cleanup.sweep(config, db, json)
    )


@app.command()
def coverage(config: ConfigOption = CONFIG, db: DbOption = DB, json: JsonOption = False) -> None:
    """Say for each promise whether a fault would be noticed, and how fast."""
    from watcher.cli import coverage

    raise typer.Exit(coverage.coverage(config, db, json))


for group in (serving_commands, proving_commands, review_commands, ledger_commands):
    app.add_typer(group.app)


def main() -> None:
    try:
        app(prog_name="watcher")
    except UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
