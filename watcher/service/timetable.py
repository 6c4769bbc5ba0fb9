"""APScheduler, told to call back at each probe's slots. It keeps no state of its own."""

import math
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.date import DateTrigger

from watcher.settings.schedule import Schedule

_SET_BACK = 2.0


class _Slots(BaseTrigger):  # type: ignore[misc]
    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime | None:
        # Counting from now, not from the previous time, makes a long stall one call and not many.
        due = self._schedule.next(max(previous or now, now).timestamp())
        return datetime.fromtimestamp(due, UTC) if due < math.inf else None


def _wall_clock_ahead() -> float:
    """How far the wall clock is ahead of the monotonic one. A stall can only make it smaller."""
    return time.time() - time.monotonic()


class Timetable:
    """Calls `on_due` with a probe's name at each of its slots. Make it inside the event loop."""

    def __init__(self, on_due: Callable[[str], None]) -> None:
        self._on_due = on_due
        self._names: dict[Schedule, list[str]] = {}
        """Probes that are due together share a job, which is slow to add and to run."""
        self._ahead = _wall_clock_ahead()
        """The most that it has been since the jobs were planned."""
        # The callback only starts a task, so it is called in place.
        self._scheduler = AsyncIOScheduler(
            timezone=UTC,
            executors={"default": DebugExecutor()},
            job_defaults={"misfire_grace_time": None, "coalesce": True, "max_instances": 2**31},
        )
        self._scheduler.start()

    def follow(self, schedules: Mapping[str, Schedule], early: Mapping[str, float]) -> None:
        """Keep to these schedules. `early` has, for some, one more time before the next slot."""
        now = time.time()
        self._scheduler.pause()
        if self.set_back():
            self._scheduler.remove_all_jobs()
            self._names, self._ahead = {}, _wall_clock_ahead()
        before, self._names = self._names, {}
        for name, schedule in schedules.items():
            self._names.setdefault(schedule, []).append(name)
        for schedule in before.keys() - self._names.keys():
            self._scheduler.remove_job(schedule.key)
        for schedule in self._names.keys() - before.keys():
            self._scheduler.add_job(self._at_slot, _Slots(schedule), [schedule], id=schedule.key)
        sooner: dict[float, list[str]] = {}
        for schedule, names in self._names.items():
            if new := early.keys() & set(names).difference(before.get(schedule, ())):
                slot = schedule.next(now)
                for name in new:
                    if (at := math.ceil(early[name] * 10) / 10) < slot:
                        sooner.setdefault(at, []).append(name)
        for at, names in sooner.items():
            when = DateTrigger(datetime.fromtimestamp(at, UTC), UTC)
            self._scheduler.add_job(self._call, when, [names])
        self._scheduler.resume()

    def _at_slot(self, schedule: Schedule) -> None:
        self._call(self._names[schedule])

    def _call(self, names: list[str]) -> None:
        for name in names:
            self._on_due(name)

    def set_back(self) -> bool:
        """Whether the clock was set back, so that every job waits too long until `follow`."""
        return time.monotonic() + self._ahead - time.time() > _SET_BACK

    def wake(self) -> None:
        """Check for due jobs now: the scheduler's timer counts no suspend or step of the clock."""
        self._ahead = max(self._ahead, _wall_clock_ahead())
        self._scheduler.wakeup()

    def stop(self) -> None:
        self._scheduler.pause()
        self._scheduler.shutdown(wait=False)
