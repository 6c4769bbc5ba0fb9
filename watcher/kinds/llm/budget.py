"""`budget`: the limit on paid requests a day, and how many a schedule can send."""

import math
from collections import Counter
from itertools import islice

from pydantic import Field

from watcher.base.fields import Settings
from watcher.settings.schedule import Every, Schedule

DAY = 86400


class Budget(Settings):
    requests_per_day: int = Field(ge=1, description="In one UTC day, retries and samples included.")


def most_slots_in_a_day(schedule: Schedule, now: float) -> int:
    if isinstance(schedule, Every):
        return math.ceil(DAY * 1000 / schedule.period_ms)
    # Enough slots to cover a whole day of any five-field line, and a week of most.
    days = Counter(int(slot // DAY) for slot in islice(schedule.after(now // DAY * DAY - 1), 3000))
    return max(days.values(), default=0)
