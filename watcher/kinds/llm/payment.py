"""Counting a prompt against the budget, on disk, before it is sent."""

from contextlib import suppress

from watcher.kinds.context import Context
from watcher.kinds.llm.settings import DAY, LlmProbe
from watcher.kinds.stores import StoreUnavailable
from watcher.model.evidence import Failure
from watcher.model.reasons import Reason


class Payment:
    def __init__(self, probe: LlmProbe, context: Context) -> None:
        self._probe, self._context, self._spending = probe, context, context.spending
        self._day = int(context.clock.now() // DAY)

    async def make(self) -> Failure | None:
        """Count the request. Returns why it may not be sent, if it may not."""
        limit = self._probe.budget.requests_per_day if self._probe.budget else None
        try:
            if await self._spending.spend(self._probe.name, self._day, limit):
                if not self._context.held():  # the wait for the store may have been long
                    await self.refund()
                    self._context.proceed()
                return None
        except StoreUnavailable as error:
            message = f"not sent, because the store cannot count it: {error}"
            return Failure(Reason.PROBE_ERROR, message)
        advice = "it is renewed at 00:00 UTC; run less often, or raise requests_per_day"
        message = f"not sent: the budget of {limit} a day is spent; {advice}"
        return Failure(Reason.BUDGET_SPENT, message)

    async def refund(self) -> None:
        with suppress(StoreUnavailable):
            await self._spending.refund(self._probe.name, self._day)
