"""`watcher trigger`: asks the daemon for a run, through the database, so it needs no address."""

import time
from typing import Annotated

import typer

from watcher.cli.inputs import choose, only_of, open_database, team_named
from watcher.cli.junit import JunitOption, reporting
from watcher.cli.options import (
    CONFIG,
    DB,
    AsOption,
    ConfigOption,
    DbOption,
    JsonOption,
    LabelOption,
    UsageError,
)
from watcher.cli.output import emit, remark, say, say_verdict
from watcher.cli.people import actor_named
from watcher.model.reasons import Outcome
from watcher.model.run import Run
from watcher.store import runs, states, triggers
from watcher.store.database import Database


def trigger(
    patterns: Annotated[list[str], typer.Argument(metavar="PROBE...", help="Names or globs.")],
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the verdict.")] = False,
    junit: JunitOption = None,
    labels: LabelOption = None,
    person: AsOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> int:
    if junit and not wait:
        raise UsageError("--junit needs verdicts; add --wait")
    team, by = team_named(path, labels), actor_named(person)
    with reporting(junit) as report, open_database(db) as database:
        if not database.is_served():
            advice = "start one, or use `watcher run`"
            raise UsageError(f"no `watcher serve` is running on {database.name}; {advice}")
        with database.writing() as connection:
            rows = {name: row for name, row in states.every(connection).items() if row.configured}
            names = [name for name in only_of(team, choose(rows, patterns)) if rows[name].schedule]
            if not names:
                raise UsageError("every probe that matches is paused; `watcher run NAME` runs one")
            asked = {name: triggers.ask(connection, name, by, time.time()) for name in names}
        for name in asked:
            report.expect(name)
        failed = False
        for name, run_id in asked.items():
            run = _awaited(database, name, run_id) if wait else None
            failed |= run is not None and run.outcome is Outcome.FAIL
            if as_json:
                emit(run.record() if run else {"probe": name, "run": run_id})
            elif run:
                say_verdict(run)
            else:
                say(f"Asked for a run of {name}; its id will be {run_id}")
            if run:
                earlier = None if run.conclusive else _still_failing(database, name)
                failed |= earlier is not None
                report.add(run, earlier)
    return int(failed)


def _still_failing(database: Database, name: str) -> str | None:
    """A run that judged nothing, as of a heartbeat with no news, leaves the verdict before it."""
    with database.reading() as connection:
        state = states.get(connection, name)
    if state.outcome is not Outcome.FAIL:
        return None
    remark(said := f"{name} is still failing: {state.summary}")
    return said


def _awaited(database: Database, name: str, run_id: str) -> Run:
    while True:
        served = database.is_served()
        with database.reading() as connection:
            if found := runs.starting_with(connection, run_id):
                return found[0]
            if not served or not states.get(connection, name).schedule:
                raise UsageError(f"the daemon stopped, or dropped {name}, before the run ended")
        time.sleep(0.1)
