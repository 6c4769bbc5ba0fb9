"""Paid requests: the budget that limits them, and the totals of what they gave."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from pydantic import Field, JsonValue

from watcher.core.schedule import Every, Schedule
from watcher.core.settings import Settings

DAY = 86400


class Budget(Settings):
    requests_per_day: int = Field(ge=1, description="In one UTC day, retries and samples included.")


class Books(Protocol):
    """What a paying probe needs of the store. A failure raises LedgerError."""

    async def spend(self, probe: str, day: int, limit: int | None) -> bool:
        """Put one request on disk before it is sent. False if the day's limit has been reached."""

    async def refund(self, probe: str, day: int) -> None:
        """For a request that never left."""

    async def recent_details(self, probe: str) -> Sequence[dict[str, JsonValue]]:
        """The kind's own fields of its latest runs, newest first."""


@dataclass(frozen=True)
class Usage:
    """What one run asked of a model."""

    requests: int = 0
    retries: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    repairs: tuple[str, ...] = ()
    seconds: tuple[float, ...] = ()
    first_token_seconds: tuple[float, ...] = ()


def most_slots_in_a_day(schedule: Schedule, now: float) -> int:
    if isinstance(schedule, Every):
        return math.ceil(DAY * 1000 / schedule.period_ms)
    # Enough slots to cover a whole day of any five-field line, and a week of most.
    days = Counter(int(slot // DAY) for slot in islice(schedule.after(now // DAY * DAY - 1), 3000))
    return max(days.values(), default=0)
