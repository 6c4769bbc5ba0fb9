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
from watcher.service import log_output
from watcher.settings.label_filter import LabelFilter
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
    except StoreError as error:
        raise UsageError(str(error)) from None


def label_filter(texts: Iterable[str] | None) -> LabelFilter:
    try:
        return LabelFilter.parse(texts or ())
    except ValueError as error:
        raise UsageError(f"--label: {error}") from None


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
