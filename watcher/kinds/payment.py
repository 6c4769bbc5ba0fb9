"""Counting a paid request against its probe's budget, on disk, before it is sent."""

import math
from collections import Counter
from contextlib import suppress
from itertools import islice

from pydantic import Field

from watcher.base.fields import Settings
from watcher.kinds.context import Context
from watcher.kinds.stores import StoreUnavailable
from watcher.model.evidence import Failure
from watcher.model.reasons import Reason
from watcher.settings.schedule import Every, Schedule

DAY = 86400


class Budget(Settings):
    requests_per_day: int = Field(ge=1, description="In one UTC day, retries and samples included.")


class Payment:
    def __init__(self, probe_name: str, budget: Budget | None, context: Context) -> None:
        self._name, self._context, self._spending = probe_name, context, context.spending
        self._limit = budget.requests_per_day if budget else None
        self._day = int(context.clock.now() // DAY)

    async def make(self) -> Failure | None:
        """Count the request. Returns why it may not be sent, if it may not."""
        try:
            if await self._spending.spend(self._name, self._day, self._limit):
                if not self._context.held():  # the wait for the store may have been long
                    await self.refund()
                    self._context.proceed()
                return None
        except StoreUnavailable as error:
            message = f"not sent, because the store cannot count it: {error}"
            return Failure(Reason.PROBE_ERROR, message)
        advice = "it is renewed at 00:00 UTC; run less often, or raise requests_per_day"
        message = f"not sent: the budget of {self._limit} a day is spent; {advice}"
        return Failure(Reason.BUDGET_SPENT, message)

    async def refund(self) -> None:
        with suppress(StoreUnavailable):
            await self._spending.refund(self._name, self._day)


def most_slots_in_a_day(schedule: Schedule, now: float) -> int:
    if isinstance(schedule, Every):
        return math.ceil(DAY * 1000 / schedule.period_ms)
    # Enough slots to cover a whole day of any five-field line, and a week of most.
    days = Counter(int(slot // DAY) for slot in islice(schedule.after(now // DAY * DAY - 1), 3000))
    return max(days.values(), default=0)
