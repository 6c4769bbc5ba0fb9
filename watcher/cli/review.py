"""`review`."""

import gc
import sys
import time
from pathlib import Path

from watcher.cli.inputs import load_config, open_database
from watcher.cli.options import UsageError
from watcher.cli.output import note
from watcher.reports.review.figures import build
from watcher.reports.review.formats import FORMATS, render
from watcher.reports.review.period import BadPeriod, period_of


def format_of(named: str | None, as_json: bool, output: Path | None) -> str:
    if named is None:
        by_name = FORMATS.get(output.suffix[1:].lower(), "md") if output else "md"
        return "json" if as_json else by_name
    if (chosen := FORMATS.get(named.strip().lower())) is None:
        raise UsageError(f"--format: {named!r} is not a format; choose html, md or json")
    if as_json and chosen != "json":
        raise UsageError(f"--json and --format {named} disagree; give one of them")
    return chosen


def review(
    path: Path, db: str, since: str | None, until: str | None, format_: str, output: Path | None
) -> None:
    now = time.time()
    try:
        period = period_of(since, until, now)
    except BadPeriod as error:
        raise UsageError(f"--{error.field}: {error}") from None
    if output and output.resolve() in (path.resolve(), Path(db).expanduser().resolve()):
        raise UsageError(f"-o: {output} is the config or the database; choose another file")
    config = load_config(path)
    gc.freeze()  # or each collection would go through a large config again
    with open_database(db) as database, database.reading() as connection:
        figures = build(connection, config, period, now)
    data = render(figures, format_, config.shared.external_url).encode()
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(data)
    except OSError as error:
        raise UsageError(f"-o: cannot write {output}: {error.strerror}; choose another") from None
    note(f"Wrote {output}")
