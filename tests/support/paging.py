"""Paging on the test's own clock: the real recorder, store, rules and notifier, and no network."""

from contextlib import closing, nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.people import ON_CALL
from tests.support.runs import made_run
from watcher.model.reasons import Layer
from watcher.model.run import RecordedFault
from watcher.monitoring.entries import SilenceEntry
from watcher.monitoring.muting import Muting
from watcher.monitoring.timeline import replay
from watcher.runner import Finished
from watcher.service import notifier, recorder
from watcher.store import events, incidents, outbox, silences, silencing, states
from watcher.store.connect import connect
from watcher.store.runs import Batch
from watcher.transports.notifications import Receipt

CHAT, OTHER_CHAT = "json://127.0.0.1:1/chat", "json://127.0.0.1:1/other"
PAGER = f"pagerduty://{'0' * 32}@key"
START = 1_800_000_000.0
FAULTS = {
    ".": {"faults": ()},
    "s": {"faults": ["stale_read"]},
    "l": {"faults": ["too_slow"]},
    "5": {"faults": ["server_error"], "unchecked": True},
    "t": {"faults": ["timeout"], "complete": False},
    "n": {"faults": ["connect_failed"], "complete": False},
    "p": {"faults": ["probe_error"], "complete": False},
    "b": {"faults": ["too_slow", "server_error"], "unchecked": True},
    "r": {"faults": ["expectation_failed"]},
}
"""Runs by letter. `r` is a forbidden row of a log."""


class World:
    def __init__(self, project, connection):
        self.project, self.c, self.now = project, connection, START
        self.sent, self.down = [], set()
        """Each message that arrived, with its URL; and the URLs that refuse."""
        self.refuses = lambda message: False
        self.restart()

    def configure(self, *probes, **top):
        usual = {"name": "p", "kind": "http", "url": "http://127.0.0.1:1/", "every": "1m"}
        merged = (usual | each for each in probes or [{}])
        probes = [
            {key: value for key, value in each.items() if value is not None} for each in merged
        ]
        self.config = self.project.write({"probes": probes, "notify": [CHAT, PAGER]} | top).load()
        return self

    def restart(self):
        self.notifier = notifier.Notifier(self, self.muting, lambda: False)

    def run(self, letter, name="p"):
        fields = dict(FAULTS[letter])
        run = made_run(self.now - 1, *fields.pop("faults"), probe=name, **fields)
        if letter == "r":
            row = RecordedFault("expectation_failed", Layer.CONTRACT, "a bad row", sticky=True)
            run = replace(run, faults=(row,))
        elif letter == "n":
            run = replace(run, faults=(replace(run.faults[0], origin=f"{name}.example"),))
        batch, finished = Batch(self.c, [name]), Finished(run, "fingerprint", lambda: b"{}")
        before = replace(states.get(self.c, name), configured=True)
        state = recorder.record_run(batch, before, self.config.probes[name], finished, None)
        batch.write()
        states.put(self.c, name, state)

    async def tell(self):
        """Let the notifier send all that it will at this moment."""
        while True:
            sent = len(self.sent)
            await self.notifier.tick(self.config)
            if self.notifier.pending:
                self.now += notifier.GATHER
                await self.notifier.tick(self.config)
                await self.notifier.tasks.finish()
            if len(self.sent) == sent:
                return

    async def play(self, letters, name="p", every=60):
        """Runs of one probe. `!` acknowledges the latest incident."""
        for letter in letters:
            if letter == "!":
                self.now += 1
                incidents.acknowledge(self.c, self.incidents[0].id, ON_CALL, self.now)
            else:
                self.now = (self.now // every + 1) * every
                self.run(letter, name)
            await self.tell()

    def silence(self, name, seconds):
        entry = SilenceEntry.model_validate({"probe": name, "for": seconds, "reason": "work"})
        silencing.start(self.c, entry, ON_CALL, self.now)

    @property
    def incidents(self):
        return incidents.latest(self.c)

    def messages(self, url=CHAT):
        return [message for to, message in self.sent if to == url]

    def titles(self, url=CHAT):
        return [each.title for each in self.messages(url)]

    def pager_alerts(self):
        """The open ones by key. None may have been opened or closed twice."""
        found = {}
        for each in self.messages(PAGER):
            assert (each.alert in found) == each.good_news, each.title
            found.pop(each.alert) if each.good_news else found.update({each.alert: each.title})
        return found

    # What a notifier asks of its surroundings.

    def send(self, recipient, message):
        if recipient.url in self.down:
            return Receipt(False, "it is down")
        if self.refuses(message):
            return Receipt(False, "it refused", refused=True)
        self.sent.append((recipient.url, message))
        return Receipt(True, "it accepted")

    def muting(self, now):
        config, active = self.config, silences.with_predecessors(self.c, now)
        return Muting(config.probes, states.every(self.c), active, config.shared.maintenance, now)

    async def read(self):
        return outbox.read(self.c)

    async def refresh(self):
        pass

    def lock(self, _):
        return nullcontext(enter_result=True)

    async def mark(self, recipient, notices, now):
        outbox.mark_delivered(self.c, recipient.key, recipient.service, notices, now)

    async def mark_failing(self, recipient, now):
        outbox.note_outcomes(self.c, {recipient: False}, now)

    async def tidy(self, withheld, finished):
        outbox.mark_withheld(self.c, withheld)
        outbox.forget(self.c, outbox.to_forget(finished))


@pytest.fixture
def world(project, tmp_path, monkeypatch):
    with closing(connect(str(tmp_path / "world.db"))) as database, database.writing() as connection:
        made = World(project, connection)
        clock = SimpleNamespace(time=lambda: made.now, monotonic=lambda: made.now)
        monkeypatch.setattr(notifier, "time", clock)
        monkeypatch.setattr(recorder, "time", clock)
        monkeypatch.setattr(notifier.notifications, "send", made.send)
        yield made


def assert_states_follow_from_events(connection):
    found = incidents.latest(connection)
    timelines = events.timelines(connection, [incident.id for incident in found])
    for incident in found:
        replayed = replay(timelines[incident.id])
        assert replace(replayed, id=incident.id, counts=incident.counts) == incident
