"""Logging to standard error, without secrets or a target's control characters."""

import json
import logging
import time

from watcher.base.redaction import Redactor
from watcher.base.text import printable
from watcher.base.time import timestamp


class _Formatter(logging.Formatter):
    redactor = Redactor()
    as_json = False

    def format(self, record: logging.LogRecord) -> str:
        if self.as_json:
            entry = {"message": record.getMessage(), **getattr(record, "fields", {})}
            if record.exc_info:
                entry["error"] = self.formatException(record.exc_info)
            stamp = {"time": timestamp(record.created), "level": record.levelname.lower()}
            return json.dumps(stamp | self.redactor.data(entry))
        lines = self.redactor.text(super().format(record)).split("\n")
        return "\n    ".join(map(printable, lines))


_FORMATTER = _Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")


def start(level: int) -> None:
    _FORMATTER.converter = time.gmtime
    handler = logging.StreamHandler()
    handler.setFormatter(_FORMATTER)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("watcher").setLevel(level)
    # Skipped and late runs are counted by the watcher itself.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


def as_json(wanted: bool) -> None:
    _FORMATTER.as_json = wanted
    logging.captureWarnings(wanted)


def hide(redactor: Redactor) -> None:
    _FORMATTER.redactor = redactor
