"""The options and arguments that several commands take, and the error for a wrong one."""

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
AsOption = Annotated[
    str | None,
    typer.Option(
        "--as", metavar="NAME", envvar="WATCHER_USER", help="Who does this. Default: your login."
    ),
]
LabelOption = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="NAME=VALUE", help="Only probes with this label: team=pay."),
]
IncidentArgument = Annotated[int, typer.Argument(metavar="ID", help="From `watcher incidents`.")]

CONFIG = Path("watcher.yaml")
DB = "watcher.db"


class UsageError(Exception):
    """A mistake in the arguments or the config. Its message is printed, and the status is 2."""
