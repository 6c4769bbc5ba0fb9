"""Notes, faults, silences and marks as people enter them, by a command or the API."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from watcher.base.fields import Mistakes, PositiveDuration, Settings, Text
from watcher.base.time import named_days, parse_time, shifted
from watcher.model.reasons import Layer
from watcher.settings.probe import Name

MAX_TEXT = 10_000
MAX_MARK = 1000
_CLOCK_SKEW = 60.0


def _words(text: str) -> str:
    if not text.strip() or len(text) > MAX_TEXT:
        raise ValueError(f"must have 1 to {MAX_TEXT:,} characters")
    return text.strip().replace("\0", "").encode(errors="replace").decode()


class InTheFuture(ValueError):
    """A time that reads well, but has not come yet."""


def parse_past(text: str, now: float) -> float:
    """Read a moment up to now: `now`, `3 months ago`, ISO 8601, or the start of `last month`."""
    words = text.strip().lower()
    if words == "now":
        return now
    if words.endswith(" ago"):
        return shifted(now, text.strip()[:-4], -1)
    named = named_days(text, now)
    if (moment := named[0] if named else parse_time(text)) > now + _CLOCK_SKEW:
        raise InTheFuture(f"{text!r} is in the future; a time with no zone is read as UTC")
    return moment


def _past(value: object, info: ValidationInfo) -> float:
    return parse_past(str(value).strip(), (info.context or {})["now"])


Words = Annotated[Text, AfterValidator(_words)]
Past = Annotated[float, BeforeValidator(_past)]
AnyCaseLayer = Annotated[Layer, BeforeValidator(lambda value: str(value).strip().lower())]


class NoteEntry(Settings):
    text: Words | None = None
    cause_layer: AnyCaseLayer | None = None
    ticket: Words | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text or self.cause_layer or self.ticket):
            raise ValueError("a note needs a text, a cause layer or a ticket")
        return self


class FaultEntry(Settings):
    """A fault that a person found."""

    summary: Words
    began: Past
    detected: Past
    resolved: Past | None = None
    layer: AnyCaseLayer = Layer.UNKNOWN
    probe: Name | None = None
    promise: Words | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for key in ("detected", "resolved"):
            if (at := getattr(self, key)) is not None and at < self.began:
                raise Mistakes([((key,), "is before the fault began; check both times")])
        return self


class CorrectionEntry(Settings):
    """Corrects a ticket of any incident, or a fault that a person recorded."""

    summary: Words | None = None
    began: Past | None = None
    detected: Past | None = None
    resolved: Past | None = None
    layer: AnyCaseLayer | None = None
    probe: Name | None = None
    promise: Words | None = None
    remove_ticket: Words | None = None
    withdraw: bool = False
    reason: Words | None = None


def _has_a_unit(value: object) -> object:
    """A program may send a JSON number of seconds, but a person who types `2` means hours."""
    if isinstance(value, str) and re.fullmatch(r"[\d.,]+", text := value.strip()):
        raise ValueError(f"{text} has no unit; write {text}h for hours or {text}m for minutes")
    return value


SilenceLength = Annotated[PositiveDuration, BeforeValidator(_has_a_unit)]


class SilenceEntry(Settings):
    probe: Words
    for_: SilenceLength = Field(alias="for")
    reason: Words


class ExtensionEntry(Settings):
    """Makes a silence last for this long from now."""

    for_: SilenceLength = Field(alias="for")
    reason: Words | None = None


class SeenEntry(Settings):
    """The state of an incident that a person saw. The action is refused if there is news since."""

    news_count: int | None = None


def _link(url: str) -> str:
    if not re.fullmatch(r"(?i)https?://\S{1,2000}", url):
        raise ValueError("is not a link; write it like https://ci.example.com/42")
    return url


class MarkEntry(Settings):
    """A deploy, or any other change."""

    text: Annotated[Words, Field(max_length=MAX_MARK)]
    probe: Annotated[Words, Field(max_length=MAX_MARK)] = "*"
    url: Annotated[Words, AfterValidator(_link)] | None = None
    at: Past | None = None
