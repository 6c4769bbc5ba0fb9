"""A heartbeat watched on a made-up clock, with the real store, observer and judge."""

from dataclasses import replace
from datetime import datetime
from types import SimpleNamespace

from watcher.kinds.heartbeat import KIND
from watcher.kinds.heartbeat.settings import HeartbeatProbe
from watcher.model.signals import Event, Signal
from watcher.monitoring import slots
from watcher.monitoring.state import ProbeState
from watcher.store import pings, states, uptimes
from watcher.store.connect import connect


def at(moment):
    return datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment


class Watch:
    """It looks when the daemon would: at start, after each ping and at each deadline."""

    def __init__(self, loaded_at, **settings):
        self.probe = HeartbeatProbe(name="job", kind="heartbeat", **settings)
        self.now = self._up_since = at(loaded_at)
        self.verdicts = []
        """Each with its time, and without those that found nothing new."""
        self._database = connect("/no/such/file", create=False)
        self._put(slots.adopt(ProbeState(), self.probe, self.now, restarted=True))

    def close(self):
        self._database.close()

    def _put(self, state):
        with self._database.writing() as connection:
            states.put(connection, "job", state)
            self.state = states.get(connection, "job")

    async def heard(self, probe, **options):
        with self._database.writing() as connection:
            uptimes.extend(connection, str(self._up_since), self._up_since, self.now)
            return pings.heard(connection, probe, self.now, **options)

    async def judge(self, *, manual=False):
        clock = SimpleNamespace(now=lambda: self.now)
        context = SimpleNamespace(clock=clock, pings=self, state=self.state, manual=manual)
        return KIND.judge(self.probe, await KIND.observe(self.probe, context))

    async def look(self):
        while True:
            verdict = await self.judge()
            self._put(replace(self.state, memory=verdict.memory))
            if not verdict.quiet:
                self.verdicts.append((self.now, verdict))
            if not verdict.more:
                return

    async def until(self, moment):
        await self.look()
        while (due := KIND.next_look(self.probe, self.state, self.now).due) < at(moment):
            assert due > self.now, "a look must deal with everything that is due"
            self.now = due
            await self.look()
        self.now = at(moment)
        with self._database.writing() as connection:
            uptimes.extend(connection, str(self._up_since), self._up_since, self.now)

    async def through(self, moment):
        await self.until(moment)
        await self.look()

    async def ping(self, moment, event="success", *, look=True, **fields):
        await self.until(moment)
        with self._database.writing() as connection:
            pings.add(connection, "job", Signal(self.now, Event(event), **fields))
        if look:
            await self.look()

    async def down_until(self, moment):
        self.now = self._up_since = at(moment)
        self._put(slots.adopt(self.state, self.probe, self.now, restarted=True))
        await self.look()

    async def restart(self, moment, seconds=3):
        await self.until(moment)
        await self.down_until(self.now + seconds)

    def another_replica_listened(self, since, until):
        with self._database.writing() as connection:
            uptimes.extend(connection, "another", since, until)

    def listed(self, field="missed_slots"):
        return [slot for _, verdict in self.verdicts for slot in verdict.details[field]]

    @property
    def story(self):
        """The reason of each verdict, or `pass`."""
        return [verdict.cause.reason if verdict.cause else "pass" for _, verdict in self.verdicts]

    @property
    def last(self):
        return self.verdicts[-1][1]
