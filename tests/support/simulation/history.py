"""One seeded history of runs, sweeps, edits and people's doings, checked after every turn."""

import asyncio
import json
import random
import sqlite3
import sys
from contextlib import closing

from tests.support.debts import let_time_pass
from tests.support.simulation.configs import EDITS, random_cycle
from tests.support.simulation.liar import Liar
from watcher.config.problems import ConfigError
from watcher.kinds.cycle.objects import rules
from watcher.model.run import Trigger
from watcher.transports.clock import RunClock

TURNS = 6
_ASLEEP = 10_000.0


def without_real_time(monkeypatch):
    """A busy machine must not change a history, so only a simulated sleep takes any time."""
    monkeypatch.setattr(sys.modules["watcher.kinds.cycle.observe"], "_CACHES_STAY_WARM", _ASLEEP)
    monkeypatch.setattr(rules, "PROOF_SECONDS", _ASLEEP / 2)
    monkeypatch.setattr(RunClock, "jump", lambda clock: getattr(clock, "slept", 0.0))


class History:
    cycle, server = staticmethod(random_cycle), Liar
    most_sent = 1
    """How often the cycle sends its create on purpose."""

    def __init__(self, seed, project, runners, site):
        """The second runner is another process, which sweeps while the first is suspended."""
        self.chance, self.project = random.Random(seed), project
        self.runner, self.other_runner = runners
        random.seed(seed)  # the watcher draws the possible objects that a run sweeps
        self.probe, self.targets = self.cycle(self.chance), {"t": {"base_url": site.url}}
        expects_201 = "expect" in self.probe["steps"]["create"]
        site.script = self.liar = self.server(self.chance, expects_201=expects_201)
        self.liar.on_mishap, self.loop = self.suffer, asyncio.get_running_loop()
        self.at_the_kill, self.returned, self.was_disturbed = None, set(), False
        self.may_stay_in_trash = set()
        traits = {
            k: v for k, v in vars(self.liar).items() if isinstance(v, str | tuple | int) and v
        }
        self.tell(f"seed {seed}: {json.dumps(self.probe)}\n{traits}")
        self.load(self.probe)
        for table in ("debts", "losses"):
            self.sql(f"DELETE FROM {table}")

    def tell(self, line):
        self.liar.log.append(f"== {line}")

    def story(self):
        return "\n".join([*self.liar.log, f"left: {self.liar.ours()}"])

    def load(self, probe):
        self.config = self.project.write({"targets": self.targets, "probes": [probe]}).load()

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.project.db, timeout=30)) as connection, connection:
            return connection.execute(statement, values).fetchall()

    def debts(self):
        return {m: json.loads(debt) for m, debt in self.sql("SELECT marker, debt FROM debts")}

    # What happens to the watcher's process. The server's thread calls this, in a request.

    def suffer(self, mishap):
        if mishap.startswith("kill"):
            self.at_the_kill, self.liar.is_dead = self.sql("SELECT * FROM debts"), True
        elif mishap == "sleep":
            for context in self.runner._contexts:
                context.clock.slept = _ASLEEP
            for thing in self.liar.ours()[-1:]:
                self.remove_by_hand(thing)
            self.liar.add_strangers()
        elif mishap == "lease lost":
            self.sql("UPDATE debts SET lease_until = 0")
            self.tell("the process is suspended, and another sweeps")
            asyncio.run_coroutine_threadsafe(self.sweep_with(self.other_runner), self.loop).result()
            self.liar.add_strangers()
            self.tell("the process resumes")

    # What the watcher does.

    async def run(self):
        [probe] = self.config.probes.values()
        before = {thing.marker for thing in self.liar.ours()}
        run = (await self.runner.run(self.config, probe, Trigger.MANUAL)).run
        self.tell(f"{run.outcome}: {run.summary}")
        assert "crashed" not in run.summary, self.story()
        if "(an upsert)" in run.summary and self.at_the_kill is None and probe.name == "p":
            self.liar.upserted_in = run.id
        if not probe.teardown:  # then the user has chosen to leave this run's object in the trash
            self.may_stay_in_trash |= {thing.marker for thing in self.liar.ours()} - before
        self.check_alerts(run)
        self.check()
        return run

    async def sweep(self):
        await self.sweep_with(self.runner)
        self.check()

    async def sweep_with(self, runner):
        for debt in await runner.debts.leftovers():
            if swept := await runner.sweep(self.config, debt):
                self.tell(f"swept {debt.marker}: {swept.settled}, {swept.note}")

    # What people do between its runs.

    def remove_by_hand(self, thing):
        self.tell(f"{thing.address} is removed by hand")
        self.liar.remove(thing)
        self.was_disturbed = True

    def meddle(self):
        liar, chance, debts = self.liar, self.chance, self.debts()
        for thing in [thing for thing in liar.ours() if chance.random() < 0.15]:
            record = debts.get(thing.marker, {}).get("objects", {}).get("main", {})
            # Nothing tells an exact copy from the original, except an id that we never had.
            is_known = thing.kind == "things" and record.get("id_is_proven") and self.may_copy()
            if is_known and chance.random() < 0.5:
                self.tell(f"{thing.address} is copied")
                liar.add("things", thing.inside, thing.fields).id += 1000 * len(liar.log)
            if thing in liar.things:
                self.remove_by_hand(thing)
        for thing in [thing for thing in liar.ours() + liar.deleted if chance.random() < 0.1]:
            self.tell(f"{thing.marker} is quoted")
            liar.add_strangers(f"Re: {thing.fields['title']}")
            self.was_disturbed = True
        for thing in [thing for thing in liar.deleted if chance.random() < 0.2]:
            self.bring_back(thing, debts)
        for _ in range(chance.choice([0, 1, 1, 4])):
            liar.add_strangers()
        if chance.random() < 0.2:
            self.edit(chance.choice(list(EDITS)))
        if chance.random() < 0.5:
            let_time_pass(self.project, 86400)
            self.tell("a day passes")

    def may_copy(self):
        return True

    def bring_back(self, thing, debts):
        """An object that returns after its last revisit, or to where no reader looks, is unseen."""
        liar, debt = self.liar, debts.get(thing.marker)
        is_free = not any((t.kind, t.id) == (thing.kind, thing.id) for t in liar.things)
        record = debt and debt["objects"].get("main")
        can_see = record and {"read", "row", "delete.url"}.intersection(record["gone_for"])
        is_plain = thing.kind == "things" and not thing.inside and not thing.is_in_trash
        if is_free and is_plain and can_see and debt["values"].get("id") == thing.id:
            self.tell(f"{thing.address} comes back")
            liar.deleted.remove(thing)
            liar.things.append(thing)
            thing.seemed_deleted = self.was_disturbed = True
            self.returned.add(thing.marker)

    def edit(self, name):
        try:
            self.load(EDITS[name](self.probe))
            self.tell(name)
            self.liar.upserted_in = self.liar.upserted_in if "p" in self.config.probes else None
            self.was_disturbed = True
        except ConfigError:
            self.load(self.probe)

    # The promises.

    def check(self):
        liar = self.liar
        if self.at_the_kill is not None:  # all that the process wrote after its death is undone
            self.sql("DELETE FROM debts")
            for row in self.at_the_kill:
                self.sql(f"INSERT INTO debts VALUES ({', '.join('?' * len(row))})", *row)
            self.sql("UPDATE debts SET lease_until = 0")
            self.at_the_kill = None
            self.tell("restarted")
        assert not liar.harms, f"{liar.harms[0]}\n{self.story()}"
        for (method, path, _), times in liar.writes.items():
            most = self.most_sent if method == "POST" and path.endswith("/things") else 1
            assert times <= most, f"{method} {path} was repeated\n{self.story()}"
        debts = self.debts()
        for thing in liar.ours():
            if thing.is_in_trash and thing.marker in self.may_stay_in_trash:
                liar.remove(thing)
                continue
            assert thing.marker in debts, f"{thing.address} was forgotten\n{self.story()}"
            revisit = debts[thing.marker]["revisit"]
            is_listed = revisit is None or revisit["series"] == "kept"
            parents = (p for p in liar.ours() if f"{thing.inside}/".startswith(f"{p.address}/"))
            seemed_deleted = any(one.seemed_deleted for one in (thing, *parents))
            assert is_listed or seemed_deleted, f"{thing.address} is not listed\n{self.story()}"

    def check_alerts(self, run):
        there = {thing.marker for thing in self.liar.ours()}
        was_there = self.returned | {t.marker for t in self.liar.deleted if self.was_disturbed}
        for revisit in run.details.get("revisits", ()):
            marker, result = revisit["marker"], revisit["result"]
            if result == "resurrected" and not self.liar.cache_by:
                assert marker in there | self.returned, f"{marker} is not back\n{self.story()}"
            if result in ("data_lost", "data_changed"):
                assert marker in was_there, f"{marker} is intact\n{self.story()}"

    async def play(self):
        liar, steps = self.liar, self.probe["steps"]
        has_lied = liar.ignores_deletes or liar.upserts or liar.update_moves
        for turn in range(TURNS):
            is_a_sweep = turn and self.chance.random() < 0.45
            liar.begin(6 if is_a_sweep else 20)
            await (self.sweep() if is_a_sweep else self.run())
            self.meddle()

        liar.heal()
        liar.begin()
        self.load(self.probe)
        let_time_pass(self.project, 86400)
        for action in (self.sweep, self.run, self.sweep, self.run, self.sweep):
            await action()
        debts = self.debts()
        left = [
            t for t in liar.ours() if (debts[t.marker]["revisit"] or {}).get("series") != "kept"
        ]
        can_find_all = "find" in steps and all(
            f"find_{n}" in self.probe["teardown"] for n in self.probe["setup"]
        )
        if can_find_all and not (has_lied or self.was_disturbed):
            # Without a source, the rules forbid a delete in both cases. The object stays listed.
            could_remove = [
                thing
                for thing in left
                if "row" in steps or not (thing.seemed_deleted or thing.seemed_replaced)
            ]
            assert not could_remove, (
                f"{could_remove[0].address} could have been removed\n{self.story()}"
            )
