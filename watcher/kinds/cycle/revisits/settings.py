"""The `revisit` key of a cycle, and the text that `{{ awkward }}` stands for."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from watcher.base.fields import OneOrMore, PositiveDuration, Settings

AWKWARD = (
    "awkward \U0001f469\u200d\U0001f52c cafe\u0301 \u00df\u4e2d 'single' \"double\" "
    "\u201ccurly\u201d 9223372036854775807"
)
"""An emoji with a joiner, a combining accent, three kinds of quotes and a 64-bit number."""
AWKWARD_PATTERN = r"awkward .{0,300}?[0-9]{15,}"
"""Matches that text, even after a server has escaped or damaged it."""
_MOST_AGES = 6
_LONGEST = 366 * 86400.0


def _in_order(ages: list[float]) -> list[float]:
    if len(ages) > _MOST_AGES:
        raise ValueError(f"has {len(ages)} ages; give at most {_MOST_AGES}")
    if any(age > _LONGEST for age in ages):
        raise ValueError("has an age of more than a year; give a shorter one")
    return sorted(set(ages))


def _as_ages(value: object) -> object:
    if value is True:
        raise ValueError("needs the ages at which to check, like [1d, 7d]")
    if isinstance(value, str) and "," in value:  # as one duration, "1d, 7d" would be eight days
        raise ValueError("needs square brackets around several ages, like [1d, 7d]")
    return [] if value is False else value


_Ages = Annotated[
    OneOrMore[PositiveDuration],
    BeforeValidator(_as_ages),
    AfterValidator(_in_order),
]


class RevisitSettings(Settings):
    """When to read a cycle's old objects again."""

    deleted: _Ages = Field(
        [3600.0, 86400.0, 604800.0],
        description="How long after a delete to check that the object is still gone.",
    )
    kept: _Ages = Field(
        [], description="Keeps some objects on the target, and checks them at these ages."
    )


def _switch(value: object) -> object:
    if isinstance(value, bool):
        return {} if value else {"deleted": []}
    if not isinstance(value, dict | RevisitSettings):
        raise ValueError("must be `false`, or ages like {deleted: [1h, 1d], kept: [7d]}")
    return value


RevisitOrSwitch = Annotated[
    RevisitSettings, BeforeValidator(_switch, json_schema_input_type=bool | RevisitSettings)
]
