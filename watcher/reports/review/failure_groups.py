"""Unclassified failures, grouped by their messages, less ids, numbers and times.

A message is only ever compared with others. What it means is read from checks and evidence.
"""

import re
from collections import Counter, deque
from collections.abc import Container
from dataclasses import dataclass, field
from functools import lru_cache
from http import HTTPStatus
from typing import NamedTuple

from watcher.base.redaction import REMOVED
from watcher.base.text import CUT
from watcher.model.reasons import Layer
from watcher.model.traits import Record

ANY = "\ufffd"
"""Stands for a part of a text that varies between like failures."""
_VARIES = re.compile(rf"(?<![A-Za-z0-9_-])[A-Za-z_-]*+[0-9][A-Za-z0-9_-]*|{re.escape(REMOVED)}")
_QUERY = re.compile(r"\?\S*")
_STATUSES = {str(each.value) for each in HTTPStatus}
_TRIED_FOR_EVIDENCE = 3
_EARLIEST_CUT = 150
_COMPARED_IF_CUT = 120


class FailureKey(NamedTuple):
    reason: str
    status: int | None
    """As a failed check of the status recorded it. Not every kind has one."""
    words: str
    """The message, without its step and with `ANY` for what varies."""


@dataclass
class Group:
    first_at: float
    first_run: str
    last_at: float = 0.0
    runs: int = 0
    probes: Counter[str] = field(default_factory=Counter)
    message: str = ""
    latest_runs: deque[str] = field(default_factory=lambda: deque(maxlen=_TRIED_FOR_EVIDENCE))


class Groups(dict[FailureKey, Group]):
    def add(self, at: float, record: Record) -> None:
        """Add runs oldest first. Each goes by its first such fault, so that the groups add up."""
        fault = next(f for f in record["faults"] if f["fails"] and f["layer"] == Layer.UNKNOWN)
        key = _key_of(fault, record["checks"])
        group = self.get(key) or self.setdefault(key, Group(at, record["id"]))
        group.last_at, group.message = at, fault["message"]
        group.runs += 1
        group.probes[record["probe"]] += 1
        group.latest_runs.append(record["id"])


def generalised(text: str, kept: Container[str] = ()) -> str:
    """With `ANY` for each word that holds a digit, and for each secret."""
    return _VARIES.sub(lambda found: found[0] if found[0] in kept else ANY, text)


def _key_of(fault: Record, checks: list[Record]) -> FailureKey:
    message, status = fault["message"], None
    for check in (each for each in checks if not each["ok"]):
        step, colon, what = check["name"].rpartition(": ")
        if what in ("status", "is_error") and message.startswith(step + colon):
            message = message.removeprefix(step + colon)
            status = check["observed"] if what == "status" else None
            break
    return FailureKey(fault["reason"], status, _words(message, status))


@lru_cache(1024)
def _words(message: str, status: int | None) -> str:
    if status and 300 <= status < 400:  # a redirect is told by where it leads
        message = _QUERY.sub("", message)
    # Where no check has the status, a number that could be one tells failures apart.
    words = generalised(message, () if status else _STATUSES)
    # Where a cut falls depends on the length of the ids before it.
    return words.partition(CUT)[0][:_COMPARED_IF_CUT] if CUT in message[_EARLIEST_CUT:] else words
