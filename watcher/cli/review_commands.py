"""The arguments of the commands of the review."""

from pathlib import Path
from typing import Annotated

import typer

from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption

app = typer.Typer()

_SINCE = "2026-08-01, 2026-08-01T14:00Z, '30d ago', or a length such as 30d. Default: 7d."


@app.command()
def review(
    since: Annotated[str | None, typer.Option(metavar="T", help=_SINCE)] = None,
    until: Annotated[str | None, typer.Option(metavar="T", help="Default: now.")] = None,
    format_: Annotated[
        str | None,
        typer.Option("--format", metavar="html|md|json", help="Default: by the file, else md."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")
    ] = None,
    config: ConfigOption = CONFIG,
    db: DbOption = DB,
    json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Write the operations review: what needs a decision, and the figures behind it."""
    from watcher.cli import review

    review.review(config, db, since, until, review.format_of(format_, json, output), output)
