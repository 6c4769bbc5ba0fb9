"""Unclassified failures, grouped by what the target said, less ids, numbers and times."""

import json
import re
from collections import Counter, deque
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from watcher.base.redaction import REMOVED
from watcher.base.text import CUT
from watcher.model.reasons import Layer
from watcher.model.traits import Record

_ANY = "\ufffd"
_VARIES = re.compile(
    rf"(?:(?<![A-Za-z0-9_-])[A-Za-z_-]*+[0-9][A-Za-z0-9_-]*|{re.escape(REMOVED)}|{_ANY})"
)
_STATUS = re.compile(r"\bstatus ([1-9][0-9]{2})\b(?: to (\S+))?")
_WHOLE_REPLY = re.compile(
    r'(?:^|: )(?:status \d{3}(?:, retry after [^"]{1,41})? with|an error from the tool:) $'
)
_QUOTED = re.compile(r'"((?:[^"\\]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*)(")?')
_STEP = re.compile(r"^(?:[\w.-]+|sample \d+): (?=status |an error |no |the )")
_SILENT = re.compile(r"status \d{3}(?: \(expected .*\))?")
_TRIED_FOR_EVIDENCE = 3
_EARLIEST_CUT = 150


class FailureKey(NamedTuple):
    reason: str
    status: int | None
    from_tool: bool
    source: str
    """What the pieces are of: the `body`, the `location`, an `excerpt`, or our own `message`."""
    pieces: tuple[str, ...]
    """The text between the parts that vary."""


@dataclass
class Group:
    first_at: float
    last_at: float = 0.0
    runs: int = 0
    probes: Counter[str] = field(default_factory=Counter)
    message: str = ""
    run_ids: deque[str] = field(default_factory=lambda: deque(maxlen=_TRIED_FOR_EVIDENCE))
    """The latest."""


class Groups(dict[FailureKey, Group]):
    def add(self, at: float, record: Record) -> None:
        """Oldest first. A run goes by its first such fault, so that the groups add up."""
        fault = next(f for f in record["faults"] if f["fails"] and f["layer"] == Layer.UNKNOWN)
        key = likeness_of(fault["reason"], fault["message"])
        group = self.get(key) or self.setdefault(key, Group(at))
        group.last_at, group.message = at, fault["message"]
        group.runs += 1
        group.probes[record["probe"]] += 1
        group.run_ids.append(record["id"])


@lru_cache(1024)
def likeness_of(reason: str, message: str) -> FailureKey:
    message = _STEP.sub("", message)
    quoted = _QUOTED.search(message)
    lead = message[: quoted.start()] if quoted else message
    named = _STATUS.search(lead)
    if named and named[2]:
        source, text = "location", named[2].removesuffix(CUT).partition("?")[0]
    elif quoted:
        source = "body" if _WHOLE_REPLY.search(lead) else "excerpt"
        text = json.loads(f'"{quoted[1]}"', strict=False)
        if not quoted[2] or CUT in quoted[1][_EARLIEST_CUT:]:
            # Where the cut falls depends on the length of the ids before it.
            text = _VARIES.sub(_ANY, text.partition(CUT)[0])[:100] + _ANY
    elif _SILENT.fullmatch(message):
        source, text = "body", ""
    else:
        source, text = "message", message
    status = int(named[1]) if named else None
    from_tool = "an error from the tool" in lead
    return FailureKey(reason, status, from_tool, source, tuple(_VARIES.split(text)))
