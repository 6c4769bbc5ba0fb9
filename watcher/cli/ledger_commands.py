"""The arguments of the commands on incidents and silences."""

from typing import Annotated

import typer

from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, JsonOption, UsageError

app = typer.Typer()

IdArgument = Annotated[int, typer.Argument(metavar="ID", help="From `watcher incidents`.")]
_A_TIME = "2026-08-01, 2026-08-01T14:00Z, '26d ago' or now. Without a zone, UTC."


@app.command()
def incidents(
    number: Annotated[int | None, typer.Argument(metavar="[ID]", help="Show this one.")] = None,
    only_open: Annotated[bool, typer.Option("--open", help="Open ones only.")] = False,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """List incidents, with how long each lived unseen."""
    from watcher.cli import incidents

    incidents.list_incidents(db, number, only_open, json)


@app.command()
def ack(
    number: IdArgument, config: ConfigOption = CONFIG, db: DbOption = DB, json: JsonOption = False
) -> None:
    """Acknowledge an incident, which stops its reminders."""
    from watcher.cli import incidents

    incidents.acknowledge(db, number, json)


@app.command()
def resolve(
    number: IdArgument, config: ConfigOption = CONFIG, db: DbOption = DB, json: JsonOption = False
) -> None:
    """Resolve an incident by hand. A fault that goes on opens a new one."""
    from watcher.cli import incidents

    incidents.resolve(db, number, json)


@app.command()
def note(
    number: IdArgument,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]")] = None,
    cause_layer: Annotated[str | None, typer.Option(help="Where the cause really was.")] = None,
    ticket: Annotated[str | None, typer.Option(help="A reference or a URL.")] = None,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """Add a note to an incident."""
    from watcher.cli import incidents

    fields = {"text": text, "cause_layer": cause_layer, "ticket": ticket}
    incidents.add_note(db, number, incidents.screened(config, fields), json)


@app.command()
def record(
    summary: Annotated[str, typer.Argument(metavar="SUMMARY")],
    began: Annotated[str, typer.Option(help=_A_TIME)],
    detected: Annotated[str, typer.Option(help="When someone noticed.")],
    resolved: Annotated[
        str | None, typer.Option(help="When it was mended, if it has been.")
    ] = None,
    layer: Annotated[str | None, typer.Option(help="Default: unknown.")] = None,
    promise: Annotated[str | None, typer.Option(help="The promise that it broke.")] = None,
    probe: Annotated[str | None, typer.Option(help="The probe that should have seen it.")] = None,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """Enter a fault that a person found. It pages no one."""
    from watcher.cli import incidents

    times = {"began": began, "detected": detected, "resolved": resolved}
    fields = {"summary": summary, "layer": layer, "promise": promise, "probe": probe} | times
    incidents.record(db, incidents.screened(config, fields), json)


@app.command()
def silence(
    probe: Annotated[
        str | None, typer.Argument(metavar="[PROBE]", help="A name or a glob.")
    ] = None,
    duration: Annotated[str | None, typer.Option("--for", help="Such as 2h.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why, for whoever looks next.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show the silences in force.")] = False,
    end: Annotated[int | None, typer.Option(metavar="ID", help="End a silence now.")] = None,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: JsonOption = False,
) -> None:
    """Mute a probe's notifications and alerts for a time. Probing goes on."""
    from watcher.cli import incidents, inputs

    def known() -> list[str]:
        return list(inputs.load_config(config).probes) if config.exists() else []

    if (probe is not None) + listing + (end is not None) != 1:
        raise UsageError("give PROBE --for 2h --reason TEXT, or --list, or --end ID")
    if listing:
        incidents.list_silences(db, json)
    elif end is not None:
        incidents.end_silence(db, end, json)
    else:
        fields = incidents.screened(config, {"probe": probe, "for": duration, "reason": reason})
        incidents.silence(db, fields, known, json)
