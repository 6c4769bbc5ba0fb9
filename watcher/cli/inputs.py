"""Opening what the arguments name. Whatever is wrong with it becomes a usage error."""

import gc
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from watcher.base.text import counted, printable
from watcher.base.time import parse_duration
from watcher.cli.options import UsageError
from watcher.config.load import load
from watcher.config.loaded import Config, NoSuchProbe, match_names
from watcher.config.problems import ConfigError
from watcher.service import log_output
from watcher.store.connect import connect
from watcher.store.database import Database, StoreError


def load_config(path: Path, log_level: int = logging.WARNING) -> Config:
    log_output.start(log_level)
    gc.disable()  # collections would double the time that a large config takes
    try:
        config = load(path)
    except ConfigError as error:
        lines = [printable(str(problem)) for problem in error.problems]
        raise UsageError(
            "\n".join([*lines, f"{counted(len(lines), 'error')} in the config"])
        ) from None
    finally:
        gc.enable()
    log_output.hide(config.redactor)
    return config


@contextmanager
def open_database(location: str, *, create: bool = False) -> Iterator[Database]:
    try:
        with closing(connect(location, create=create)) as database:
            if not database.exists:
                print(f"There is no database at {location}; is --db right?", file=sys.stderr)
            yield database
    except StoreError as error:
        raise UsageError(str(error)) from None


def choose(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    try:
        return match_names(names, patterns)
    except NoSuchProbe as error:
        raise UsageError(str(error)) from None


def duration_of(option: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise UsageError(f"{option}: {error}") from None
