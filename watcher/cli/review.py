"""`watcher review`: writes the operations review of a period."""

import gc
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from watcher.cli.inputs import load_config, open_database, team_in
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, LabelOption, UsageError
from watcher.cli.output import remark, write_file
from watcher.config.loaded import Config
from watcher.reports.review.figures import Review, build
from watcher.reports.review.formats import FORMATS, render
from watcher.reports.review.period import BadPeriod, Period, period_of
from watcher.settings.label_filter import EVERY_PROBE, Team

_SINCE = "2026-08-01, 2026-08-01T14:00Z, 2026-08, 'last month', or a length: 30d. Default: 7d."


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
    labels: LabelOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    format_, now = _chosen_format(format_, as_json, output), time.time()
    period = period_from(since, until, now)
    if output and output.resolve() in (path.resolve(), Path(db).expanduser().resolve()):
        raise UsageError(f"-o: {output} is the config or the database; choose another file")
    config = load_config(path)
    figures = built_review(config, db, period, now, team_in(config, labels))
    data = render(figures, format_, config.shared.external_url).encode()
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    try:
        write_file(output, data)
    except OSError as error:
        raise UsageError(f"-o: cannot write {output}: {error.strerror}; choose another") from None
    remark(f"Wrote {output}")


def period_from(since: str | None, until: str | None, now: float) -> Period:
    try:
        return period_of(since, until, now)
    except BadPeriod as error:
        raise UsageError(f"--{error.field}: {error}") from None


def built_review(config: Config, db: str, period: Period, now: float, team: Team | None) -> Review:
    gc.freeze()  # or each collection would go through a large config again
    with open_database(db) as database:
        served = database.is_served()
        with database.reading() as connection:
            return build(
                connection, config, period, now, team.labels if team else EVERY_PROBE, served=served
            )


def _chosen_format(named: str | None, as_json: bool, output: Path | None) -> str:
    if named is None:
        by_name = FORMATS.get(output.suffix[1:].lower(), "md") if output else "md"
        return "json" if as_json else by_name
    if (chosen := FORMATS.get(named.strip().lower())) is None:
        raise UsageError(f"--format: {named!r} is not a format; choose html, md or json")
    if as_json and chosen != "json":
        raise UsageError(f"--json and --format {named} disagree; give one of them")
    return chosen
