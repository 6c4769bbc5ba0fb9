"""The config, database, probes and run that arguments name. A wrong one is a usage error."""

import gc
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer
from sqlalchemy import Connection

from watcher.base.text import counted, printable
from watcher.cli.options import UsageError
from watcher.config.load import load
from watcher.config.loaded import Config, NoSuchProbe, match_names
from watcher.config.problems import ConfigError
from watcher.model.run import Run
from watcher.monitoring.handling import CannotBeDone
from watcher.service import log_output
from watcher.settings.label_filter import LabelFilter, Team
from watcher.store import runs
from watcher.store.connect import connect
from watcher.store.database import Database, StoreError

ProbesArgument = Annotated[
    list[str] | None, typer.Argument(metavar="[PROBE]...", help="Names or globs.")
]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="An id, or its beginning.")]


@contextmanager
def config_errors() -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        lines = [printable(str(problem)) for problem in error.problems]
        lines.append(f"{counted(len(lines), 'error')} in the config")
        raise UsageError("\n".join(lines)) from None


def load_config(
    path: Path, log_level: int = logging.WARNING, *, needs_probes: bool = True
) -> Config:
    log_output.start(log_level)
    gc.disable()  # collections would double the time that a large config takes
    try:
        with config_errors():
            config = load(path, needs_probes=needs_probes)
    finally:
        gc.enable()
    log_output.hide(config.redactor)
    return config


@contextmanager
def open_database(
    location: str, *, create: bool = False, quiet: bool = False
) -> Iterator[Database]:
    try:
        with closing(connect(location, create=create)) as database:
            if not database.exists and not quiet:
                print(f"There is no database at {location}; is --db right?", file=sys.stderr)
            yield database
    except (StoreError, CannotBeDone) as error:
        raise UsageError(str(error)) from None


def team_in(config: Config, labels: Iterable[str] | None) -> Team | None:
    try:
        return config.team(LabelFilter.parse(labels or ()))
    except (ValueError, NoSuchProbe) as error:
        raise UsageError(f"--label: {error}") from None


def team_named(path: Path, labels: Iterable[str] | None) -> Team | None:
    """Like `team_in`, for a command that loads the config only if it is given `--label`."""
    return team_in(load_config(path), labels) if labels else None


def only_of(team: Team | None, names: Iterable[str]) -> list[str]:
    """Return those of the named probes that belong to the team. There must be at least one."""
    if not team:
        return list(names)
    if not (own := [name for name in names if name in team.probes]):
        raise UsageError(f"none of those probes has the labels {team.labels}")
    return own


def choose(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    try:
        return match_names(names, patterns)
    except NoSuchProbe as error:
        raise UsageError(str(error)) from None


def find_run(connection: Connection, run_id: str) -> Run:
    found = runs.starting_with(connection, run_id)
    if len(found) != 1:
        problem = "more than one run begins with" if found else "no run has the id"
        raise UsageError(f"{problem} {run_id!r}; `watcher runs` lists those that retention keeps")
    return found[0]
