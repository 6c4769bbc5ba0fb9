"""`runs` and `show`."""

import json
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Connection

from watcher.base.text import clip, shown
from watcher.base.time import clock_time, spoken, spoken_bounds, timestamp
from watcher.cli.inputs import choose, open_database
from watcher.cli.options import UsageError
from watcher.cli.output import Cell, emit, note, outcome_of, say, say_verdict, styled, table
from watcher.cli.timeline import say_timeline
from watcher.model.evidence import Evidence
from watcher.model.run import Run
from watcher.runner import read_evidence
from watcher.store import runs, states
from watcher.store.database import Database

_PAGE = 1000
_USUAL_LIMIT = 50


def list_runs(db: str, patterns: list[str], failed: bool, limit: int | None, as_json: bool) -> None:
    with open_database(db) as database:
        probes = None
        if patterns:
            with database.reading() as connection:
                known = {*runs.probe_names(connection), *states.every(connection)}
            probes = choose(sorted(known), patterns) if known else []
        if as_json:
            for run in _paged(database, probes, failed, limit):
                emit(run.record())
            return
        found = list(_paged(database, probes, failed, (limit or _USUAL_LIMIT) + 1))
    if not found:
        say(f"No {'failed ' * failed}runs are stored.")
        return
    rows: list[list[Cell]] = [
        [
            run.id,
            clock_time(run.started_at),
            run.probe,
            outcome_of(run.outcome),
            run.reason or "",
            clip(run.summary, 100),
        ]
        for run in found[: limit or _USUAL_LIMIT]
    ]
    table(["run", "started", "probe", "outcome", "reason", "summary"], rows)
    if len(found) > len(rows):
        note(f"These are the latest {len(rows)}; --limit shows more.")


def _paged(
    database: Database, probes: list[str] | None, failed: bool, limit: int | None
) -> Iterator[Run]:
    before, count = None, 0
    while size := _PAGE if limit is None else min(_PAGE, limit - count):
        with database.reading() as connection:
            page = runs.latest(connection, probes=probes, failed=failed, limit=size, before=before)
        yield from page
        if len(page) < size:
            return
        before, count = page[-1].id, count + size


def one_run(connection: Connection, run_id: str) -> Run:
    found = runs.starting_with(connection, run_id)
    if len(found) != 1:
        problem = "more than one run begins with" if found else "no run has the id"
        raise UsageError(f"{problem} {run_id!r}; `watcher runs` lists them")
    return found[0]


def show(db: str, run_id: str, full: bool, save: Path | None, as_json: bool) -> None:
    with open_database(db) as database, database.reading() as connection:
        run = one_run(connection, run_id)
        stored = runs.evidence_of(connection, run.id)
    evidence = read_evidence(stored) if stored else None
    if save:
        _save(run, evidence, save)
    if as_json:
        emit(run.record() | {"evidence": stored and json.loads(stored)})
        return
    say_verdict(run, with_id=False)
    when = f"{timestamp(run.started_at)}, took {spoken(run.duration_seconds)}"
    say(styled(f"run {run.id} ({run.kind}, {run.trigger}), {when}, reached {run.reached}", "dim"))
    say()
    if evidence is None:
        say("Its requests were not kept: it was one of many alike, or retention has removed them.")
    elif evidence.visits or not run.details:
        say_timeline(evidence, full)
    _say_details(run, full)
    _say_findings(run)
    if evidence and evidence.files and not save:
        say()
        say(f"Kept: {', '.join(each.name for each in evidence.files)}. --save DIR writes them out.")


def _save(run: Run, evidence: Evidence | None, folder: Path) -> None:
    if not evidence or not evidence.files:
        raise UsageError(f"run {run.id} has no screenshot to save")
    for file in evidence.files:
        path = folder / f"{run.id}-{file.name}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.data)
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
        note(f"Wrote {path}")


def _say_details(run: Run, full: bool) -> None:
    """The kind's own fields: a table for each list of records, and one for all the rest."""
    plain = []
    for name, value in run.details.items():
        items = value if isinstance(value, list) else [value]
        if records := [item for item in items if item and isinstance(item, dict)]:
            say()
            rows = [[_cell(field, full) for field in record.values()] for record in records]
            table([key.replace("_", " ") for key in records[0]], rows)
        elif value:
            plain.append([name.replace("_", " "), ", ".join(map(str, items))])
    if plain:
        say()
        table([], plain)


def _cell(value: object, full: bool) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else str(value) if full else clip(str(value), 80)


def _say_findings(run: Run) -> None:
    if len(run.faults) > 1:
        say()
        table(["fault", "layer", "seen"], [[f.reason, f.layer, f.message] for f in run.faults])
    if run.windows:
        say()
        rows = [
            [
                each.after,
                each.reader,
                f"{each.stale_reads} of {each.reads}",
                spoken_bounds(each.min_seconds, each.max_seconds) if each.stale_reads else "-",
                str(each.reversals),
                "yes" if each.proven else "no",
            ]
            for each in run.windows
        ]
        table(["after", "reader", "stale reads", "window", "reversals", "proven"], rows)
    if run.checks:
        say()
        checks = [
            [
                styled("ok", "green") if each.ok else styled("FAILED", "bold red"),
                styled(each.name, ""),
                styled(clip(shown(each.expected), 60), ""),
                styled(shown(each.observed), ""),
            ]
            for each in run.checks
        ]
        table(["", "check", "expected", "observed"], checks)
