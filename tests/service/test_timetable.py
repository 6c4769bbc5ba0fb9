"""The timetable when the clock is set."""

import asyncio
import time

from watcher.service.timetable import Timetable
from watcher.settings.schedule import Every


async def test_slots_that_were_planned_by_a_clock_a_day_ahead_are_planned_again(monkeypatch):
    real, due, schedules = time.time, asyncio.Queue(), {"p": Every.spread(0.1, "p")}
    with monkeypatch.context() as ahead:
        ahead.setattr(time, "time", lambda: real() + 86400)
        timetable = Timetable(due.put_nowait)
        timetable.follow(schedules, {})
        assert not timetable.set_back()
    timetable.wake()
    assert timetable.set_back()
    timetable.follow(schedules, {})
    assert (await asyncio.wait_for(due.get(), 30), timetable.set_back()) == ("p", False)
    timetable.stop()
