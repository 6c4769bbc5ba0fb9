"""The options that commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path,
    typer.Option(
        "--config", "-c", envvar="WATCHER_CONFIG", help="A YAML file, or a folder of them."
    ),
]
DbOption = Annotated[
    str, typer.Option("--db", envvar="WATCHER_DB", help="A SQLite file, or a PostgreSQL URL.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON Lines and nothing else.")]
ProbesArgument = Annotated[
    list[str] | None, typer.Argument(metavar="[PROBE]...", help="Names or globs.")
]

CONFIG = Path("watcher.yaml")
DB = "watcher.db"


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class UsageError(Exception):
    """Ends the command with its message and status 2."""
