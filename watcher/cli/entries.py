"""What a person types for `note`, `record` and `silence`: checked, and cleared of secrets."""

import time
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from watcher.base.fields import Settings, suggest
from watcher.cli.options import UsageError
from watcher.cli.output import remark
from watcher.config.load import load
from watcher.config.problems import ConfigError, explain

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


def _redacted(fields: dict[str, str], path: Path) -> dict[str, str]:
    """The fields without the config's secrets, if it loads; these commands do not need it."""
    try:
        config = load(path)
    except ConfigError:
        return fields
    promises = [each.name for each in config.shared.promises]
    if (promise := fields.get("promise")) and promise not in promises:
        remark(f"The config has no promise {promise!r}; {suggest(promise, promises)}")
    typed = ("summary", "text", "ticket", "reason")
    return fields | {key: config.redactor.data(fields[key]) for key in fields if key in typed}


def _argument_name(field: str) -> str:
    return field.upper() if field in ("summary", "text") else "--" + field.replace("_", "-")
