"""A heartbeat's settings."""

import glob
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from watcher.base.fields import (
    Duration,
    Location,
    OneOrMore,
    PositiveDuration,
    Text,
    glob_like,
    refuse,
)
from watcher.base.time import parse_time
from watcher.checks.expect import Expect
from watcher.settings.controls import Sampled
from watcher.settings.probe import unknown_names
from watcher.settings.schedule import CalendarLine, OnCalendar, Schedule

_OF_A_REQUEST = ("status", "within", "headers", "tls_valid_for", "is_error")


def _token(token: str) -> str:
    token = token.strip()
    if not re.fullmatch(r"[\w~-][\w.~-]{0,199}(/[\w~-][\w.~-]{0,199})?", token, re.ASCII):
        raise ValueError("cannot stand in a URL; use letters, digits, '.', '_' and '-'")
    return token


def _moment(text: str) -> str:
    parse_time(text, ZoneInfo("UTC"))
    return text


class HeartbeatProbe(Sampled):
    """A job that should ping, or write a file, on a schedule."""

    listens: ClassVar[bool] = True

    kind: Literal["heartbeat"]
    on_calendar: OneOrMore[CalendarLine] | None = Field(
        None, min_length=1, max_length=100, description="A systemd timer's `OnCalendar`."
    )
    grace: Duration = Field(3600.0, description="How long after a slot its signal may come.")
    early: Duration = Field(60.0, description="How long before a slot its signal may come.")
    max_duration: PositiveDuration | None = Field(None, description="From /start to the finish.")
    min_duration: PositiveDuration | None = Field(None, description="Any sooner is no success.")
    token: Annotated[Text, AfterValidator(_token)] | None = None
    file: Annotated[str, glob_like("reports/review-*.md")] | None = None
    since: Annotated[Text, AfterValidator(_moment)] | None = Field(
        None, description="A date or time. Default: when the probe was first loaded."
    )
    expect: Expect = Expect()

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        refuse([*self._mistakes(), *unknown_names(("expect",), self.expect.names(), ())])
        return self

    def _mistakes(self) -> Iterator[tuple[Location, str]]:
        if self.on_calendar and (self.every or self.cron):
            yield ("on_calendar",), "a probe has one schedule; keep this, `every` or `cron`"
        for key in ("token", "max_duration", "min_duration"):
            if self.file and getattr(self, key):
                advice = "remove one of them"
                yield (key,), f"is for pings, and this job is watched by its file; {advice}"
        longest = self.max_duration or self.grace + (self.every or 0.0)
        if self.min_duration and self.min_duration >= longest:
            key = "max_duration" if self.max_duration else "grace"
            yield ("min_duration",), f"is more than {key} allows a run; lower it, or raise that"
        for key in self.expect.model_fields_set.intersection(_OF_A_REQUEST):
            yield ("expect", key), "a job's output has none; use text, json, schema or media"

    @cached_property
    def schedule(self) -> Schedule:
        if self.on_calendar:
            return OnCalendar(tuple(self.on_calendar), self.timezone)
        return super().schedule

    @property
    def spoken_schedule(self) -> str:
        if self.on_calendar:
            return f"{'; '.join(self.on_calendar)} ({self.timezone})"
        return super().spoken_schedule

    def allowances(self) -> list[tuple[str, float, str]]:
        return [
            ("early", 0.0 if self.every else self.early, "the last good signal came early"),
            ("grace", self.grace, "the job may be late"),
            ("max_duration", self.max_duration or 0.0, "a job that has started may finish"),
        ]

    @property
    def max_ping_body(self) -> int:
        """A body that is checked must be whole."""
        return 1_000_000 if self.expect.stated else super().max_ping_body

    @property
    def ping_path(self) -> str | None:
        return None if self.file else self.token or self.name

    @property
    def ping_is_secret(self) -> bool:
        return self.token is not None

    @cached_property
    def since_at(self) -> float | None:
        return parse_time(self.since, ZoneInfo(self.timezone)) if self.since else None

    @property
    def single_file(self) -> bool:
        """Each run overwrites the evidence of the one before."""
        return self.file is not None and not glob.has_magic(re.sub(r"\[[*?[]\]", "", self.file))
