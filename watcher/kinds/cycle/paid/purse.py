"""`Purse`: pays for the requests of one run out of its probe's budget."""

from dataclasses import replace

from watcher.kinds.context import Context
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.payment import Payment
from watcher.model.evidence import Failure


class Purse:
    def __init__(self, probe: CycleProbe, context: Context) -> None:
        self._probe, self._payment = probe, Payment(probe.name, probe.budget, context)
        self._prepaid = 0
        self.failure: Failure | None = None
        """Why a paid request could not be sent."""
        self.is_closed = False
        """The run has failed in a way that makes more questions a waste of money."""

    async def reserve(self) -> bool:
        """Pay for a whole healthy run, so that nothing is created for a test that cannot end."""
        while self._prepaid < self._probe.usual_paid_requests:
            if failure := await self._payment.make():
                self.failure = replace(failure, message=f"create was {failure.message}")
                return False
            self._prepaid += 1
        return True

    async def pay_for(self, step: str) -> bool:
        """Return whether one request of this step may be sent."""
        if self.is_closed or self.failure:
            return False
        if self._prepaid:
            self._prepaid -= 1
        elif failure := await self._payment.make():
            self.failure = replace(failure, message=f"{step} was {failure.message}")
        return self.failure is None

    async def refund_the_rest(self) -> None:
        while self._prepaid:
            self._prepaid -= 1
            await self._payment.refund()
