"""What a person types for a note, a fault, a silence or a mark: checked, and without secrets."""

import time
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from watcher.base.fields import Settings, suggest
from watcher.base.redaction import Redactor
from watcher.cli.inputs import choose, load_config, only_of
from watcher.cli.options import UsageError
from watcher.cli.output import remark
from watcher.config.load import load
from watcher.config.problems import ConfigError, explain
from watcher.settings.label_filter import Team
from watcher.store import states
from watcher.store.database import Database

S = TypeVar("S", bound=Settings)


def parse_entry(model: type[S], fields: dict[str, str | None], config: Path) -> S:
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        return model.model_validate(_redacted(given, config), context={"now": time.time()})
    except ValidationError as error:
        told = [
            "".join(f"{_argument_name(str(key))}: " for key in place) + message
            for place, message in explain(error)
        ]
        raise UsageError("\n".join(told)) from None


def check_probe(database: Database, path: Path, pattern: str, team: Team | None) -> None:
    """Refuse a name or a glob that fits no probe, or none of the team's."""
    if team:
        only_of(team, choose(load_config(path).probes, [pattern]))
        return
    with database.reading() as connection:
        names = [name for name, row in states.every(connection).items() if row.configured]
    try:
        choose(names, [pattern])
    except UsageError:
        # It may be a probe of the config that no daemon has loaded yet.
        choose([*names, *(load_config(path).probes if path.exists() else ())], [pattern])


def _redacted(fields: dict[str, str], path: Path) -> dict[str, str]:
    """The fields without the config's secrets, if it loads; these commands do not need it."""
    try:
        config = load(path)
    except ConfigError:
        return Redactor().data(fields)
    promises = [each.name for each in config.shared.promises]
    if (promise := fields.get("promise")) and promise not in promises:
        remark(f"The config has no promise {promise!r}; {suggest(promise, promises)}")
    if "began" in fields and (probe := fields.get("probe")) and probe not in config.probes:
        remark(f"The config has no probe {probe!r}; {suggest(probe, config.probes)}")
    typed = ("summary", "text", "ticket", "remove_ticket", "reason", "url", "owner")
    return fields | {key: config.redactor.data(fields[key]) for key in fields if key in typed}


def _argument_name(field: str) -> str:
    return field.upper() if field in ("summary", "text") else "--" + field.replace("_", "-")
