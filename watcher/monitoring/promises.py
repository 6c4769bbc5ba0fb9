"""Promises: what may never be wrong, or only seldom, and which probes would notice."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from watcher.base.fields import (
    ConfigPath,
    Mistakes,
    OneOrMore,
    PositiveDuration,
    Settings,
    Text,
    Verbatim,
)
from watcher.settings.label_filter import LabelFilter
from watcher.settings.probe import Labels, Name
from watcher.settings.schedule import Cron, CronLine, Zone


class Tolerance(StrEnum):
    NEVER = "never"
    TOLERATED = "tolerated"

    @classmethod
    def _missing_(cls, value: object) -> "Tolerance | None":
        return cls.__members__.get(str(value).upper())


def _share(value: object) -> float:
    """A bare number above 1 can only be a percentage."""
    found = re.fullmatch(r"([0-9]{1,3}(?:[.,][0-9]{1,9})?)\s*(%?)", str(value).strip())
    number = float(found[1].replace(",", ".")) if found else 0.0
    share = number / 100 if found and (found[2] or number > 1) else number
    if not 0 < share <= 1:
        raise ValueError(f"{value!r} is not a share of runs; write it like 99% or 99.9%")
    return round(share, 11)


Share = Annotated[float, BeforeValidator(_share), WithJsonSchema({"type": ["string", "number"]})]


class Promise(Settings):
    """Something that users rely on."""

    name: Name
    text: Verbatim = ""
    tolerance: Tolerance = Tolerance.NEVER
    objective: Share | None = Field(None, description="The share of runs that must be good: 99%.")
    detect_within: PositiveDuration | None = None
    probes: OneOrMore[Text] = Field(default_factory=list, description="Names or globs.")

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.tolerance is Tolerance.NEVER and self.objective is not None:
            raise Mistakes([(("objective",), "allows some faults; add `tolerance: tolerated`")])
        return self


class ReviewSchedule(Settings):
    """When the daemon writes the review, and who gets it."""

    cron: CronLine
    timezone: Zone = "UTC"
    labels: Labels = Field(
        default_factory=dict, description="Review only probes with all of these."
    )
    folder: ConfigPath = Field("reviews", validate_default=True)
    notify: OneOrMore[Annotated[Verbatim, AfterValidator(str.strip)]] = Field(
        default_factory=list, description="Apprise URLs."
    )

    @property
    def schedule(self) -> Cron:
        return Cron(self.cron, self.timezone)

    @property
    def team(self) -> LabelFilter:
        return LabelFilter.of(self.labels)


@dataclass(frozen=True)
class Proof:
    """The result of a probe's latest self-test."""

    probe: str
    fingerprint: str
    """Of the settings that were tested."""
    ok: bool
    at: float
    summary: str
