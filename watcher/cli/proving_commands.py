"""The arguments of the commands on self-tests and replay."""

from typing import Annotated

import typer

from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, JsonOption, ProbesArgument

app = typer.Typer()


@app.command()
def selftest(
    probes: ProbesArgument = None,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """Prove that the checks can fail, on broken copies of a pass. It sends nothing."""
    from watcher.cli import selftest

    raise typer.Exit(selftest.run_selftests(config, db, probes or [], json))


@app.command()
def replay(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Default: the recent ones.")
    ] = None,
    unclassified: Annotated[
        bool, typer.Option("--unclassified", help="Failures in the layer unknown only.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How many recent runs.")] = 100,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """Judge stored evidence again under today's config. It sends and changes nothing."""
    from watcher.cli import replay

    raise typer.Exit(replay.replay_runs(config, db, runs or [], unclassified, limit, json))
