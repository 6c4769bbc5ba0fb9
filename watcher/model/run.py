"""A run: the record of one verdict, as it is stored, printed and served."""

import secrets
from dataclasses import dataclass, field, fields
from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import JsonValue

from watcher.base.time import timestamp
from watcher.model.evidence import Certificate
from watcher.model.reasons import Layer, Outcome, Reached
from watcher.model.verdict import Check, MissedSlots, Usage, Window

_CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_PAIRS = [first + second for first in _CROCKFORD for second in _CROCKFORD]


def new_id(now: float) -> str:
    """A ULID: it sorts by time."""
    number = int(now * 1000) << 80 | secrets.randbits(80)
    return "".join([_PAIRS[number >> shift & 1023] for shift in range(120, -1, -10)])


class Trigger(StrEnum):
    SCHEDULE = "schedule"
    TRIGGER = "trigger"
    MANUAL = "manual"


@dataclass(frozen=True)
class RecordedFault:
    reason: str
    layer: Layer
    message: str
    fails: bool = True
    onset: float | None = None
    """Not in the record: it dates an incident."""
    sticky: bool = False
    """Not in the record: its incident stays open until it is acknowledged."""
    origin: str | None = None
    """Not in the record: the server that could not be reached."""
    judged_as: str | None = None
    """Not in the record: its reason before a `classify` rule renamed it."""
    missed: MissedSlots | None = None
    """Not in the record: its incident lists them."""
    last_good_at: float | None = None
    """Not in the record: it dates the incident of a fault in an old object."""


@dataclass(frozen=True, kw_only=True)
class Run:
    id: str
    probe: str
    kind: str
    trigger: Trigger
    started_at: float
    duration_seconds: float
    own_seconds: float | None = None
    """The part of that which is the target's. None if it is left out, or nothing is timed."""
    times_left_out: tuple[str, ...] = ()
    """The series whose time drift ignores, because the watcher's busy host could explain it."""
    request_hash: str | None = None
    """Changes with what its probe asks, and not with how that is judged."""
    outcome: Outcome
    reason: str | None = None
    layer: Layer | None = None
    reached: Reached = Reached.NOT_SENT
    summary: str = ""
    complete: bool = True
    """The run got to its end."""
    conclusive: bool = True
    """False when it says nothing about the target, as when a shutdown cut it short."""
    faults: tuple[RecordedFault, ...] = ()
    windows: tuple[Window, ...] = ()
    checks: tuple[Check, ...] = ()
    certificates: tuple[Certificate, ...] = ()
    details: dict[str, JsonValue] = field(default_factory=dict)
    """The kind's own fields, which stand beside the others in the record."""
    usage: Usage | None = None
    """Not in the record, whose attempts say the same."""
    phases: dict[str, float] = field(default_factory=dict)
    """Not in the record: the seconds that its requests spent in each phase."""
    unchecked: bool = False
    """Not in the record: an error kept some expectations from being checked."""
    rules_hash: str | None = None
    """Not in the record: of the `classify` rules that named its faults."""

    @property
    def ended_at(self) -> float:
        return self.started_at + self.duration_seconds

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(each.reason for each in self.faults))

    def record(self) -> dict[str, Any]:
        """The public JSON form."""
        return {
            "id": self.id,
            "probe": self.probe,
            "kind": self.kind,
            "trigger": self.trigger.value,
            "started_at": timestamp(self.started_at),
            "duration_seconds": self.duration_seconds,
            "own_seconds": self.own_seconds,
            **({"times_left_out": list(self.times_left_out)} if self.times_left_out else {}),
            "request_hash": self.request_hash,
            "outcome": self.outcome.value,
            "reason": self.reason,
            "layer": self.layer and self.layer.value,
            "reasons": self.reasons,
            "reached": self.reached.value,
            "summary": self.summary,
            **self.details,
            "complete": self.complete,
            "conclusive": self.conclusive,
            "faults": [
                {"reason": f.reason, "layer": f.layer, "message": f.message, "fails": f.fails}
                for f in self.faults
            ],
            "windows": [
                {key: value for key, value in vars(each).items() if key not in _OPTIONAL or value}
                for each in self.windows
            ],
            "checks": [vars(each) for each in self.checks],
            "certificates": [
                {"host": each.host, "expires_at": timestamp(each.expires_at)}
                for each in self.certificates
            ],
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Run":
        started_at = datetime.fromisoformat(record["started_at"]).timestamp()
        faults = (RecordedFault(**f | {"layer": Layer(f["layer"])}) for f in record["faults"])
        ends = (
            (c["host"], datetime.fromisoformat(c["expires_at"])) for c in record["certificates"]
        )
        return cls(
            **{key: record[key] for key in _AS_RECORDED},
            trigger=Trigger(record["trigger"]),
            started_at=started_at,
            own_seconds=record.get("own_seconds"),
            times_left_out=tuple(record.get("times_left_out", ())),
            request_hash=record.get("request_hash"),
            outcome=Outcome(record["outcome"]),
            layer=record["layer"] and Layer(record["layer"]),
            reached=Reached(record["reached"]),
            details={key: value for key, value in record.items() if key not in _COMMON},
            faults=tuple(faults),
            windows=tuple(Window(**each) for each in record["windows"]),
            checks=tuple(Check(**each) for each in record["checks"]),
            certificates=tuple(Certificate(h, at.timestamp(), started_at) for h, at in ends),
        )


def longest_windows(run: Run) -> list[Window]:
    """Return the longest measured window of each reader after each write.

    A reader has several if the run has two updates, or if the reader has several addresses.
    """
    measured = (window for window in run.windows if not window.unmeasured)
    ordered = sorted(measured, key=lambda each: (each.stale_reads > 0, each.min_seconds))
    return list({(each.after, each.reader): each for each in ordered}.values())


def was_stale(run: Run) -> bool | None:
    """Return whether a run counts as stale in a share of runs, or None if it does not count.

    A run cannot count as fresh if one of its readers was not measured.
    """
    if any(window.stale_reads for window in longest_windows(run)):
        return True
    return None if any(window.unmeasured for window in run.windows) else False


_OPTIONAL = ("address", "location", "stale_at", "unmeasured")
_AS_RECORDED = ["id", "probe", "kind", "duration_seconds", "reason", "summary"]
_AS_RECORDED += ["complete", "conclusive"]
_COMMON = {"reasons", *(each.name for each in fields(Run))}
