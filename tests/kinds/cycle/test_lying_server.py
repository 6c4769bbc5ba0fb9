"""Cycles and sweeps against a server that lies, in seeded histories.

Whatever it says, no stranger's object changes, and each of ours is removed or listed.
`WATCHER_HISTORIES=5000` tries more of them.
"""

import json
import os
import random
import re
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.support.servers import HANG_UP, Answer
from watcher.model.run import Trigger

HISTORIES = int(os.environ.get("WATCHER_HISTORIES", 200))
AT_A_TIME = 10
PAGE = Answer(200, "<html><body>Back soon</body></html>", {"content-type": "text/html"})
OUTAGES = {
    "404": Answer(404, "<html>Not Found</html>"),
    "503": Answer(503),
    "page": PAGE,
    "error in the body": Answer(200, {"errors": [{"message": "no database"}]}),
}
MISHAPS = ["lost reply", "lost request", "503 after the work", "500 after the work", "kill"]
MISHAPS += ["kill after the work", *OUTAGES, *OUTAGES]


def settings(chance):
    """One of the many ways to write a cycle on this server."""
    one = "/things/{{ id }}"
    create = {"method": "POST", "url": "/things", "json": {"title": "{{ marker }}"}}
    steps = {"create": create | {"capture": {"id": "$.id"}}}
    delete = chance.choice([one, one, one, "/things?title={{ marker }}", "/things?id={{ id }}"])
    steps["delete"] = {"method": "DELETE", "url": delete}
    readers = {
        "read": {"url": one},
        "list": {"url": "/things"},
        "search": {"url": "/things?title={{ marker }}"},
        "row": {"url": "/primary/{{ id }}", "source": True},
    }
    steps |= {name: readers[name] for name in chance.sample(sorted(readers), chance.randint(1, 3))}
    if chance.random() < 0.7:
        steps["find"] = {"url": "/things?title={{ marker }}&find=1", "capture": {"id": "$[*].id"}}
    if chance.random() < 0.3:
        body = {"title": "{{ marker }}", "body": "{{ revision }}"}
        steps["update"] = {"method": "PATCH", "url": one, "json": body}
    order = ["create", *(readers.keys() & steps.keys()), *steps.keys() & {"update"}]
    order = [*order[:1], *sorted(order[1:], key=[*readers, "update"].index), "delete"]
    order += [name for name in readers if name in steps]
    stale = {"watch": "1s", "poll": "1h"}  # no polls, whose number would depend on the machine
    probe = {"name": "p", "kind": "cycle", "target": "t", "steps": steps, "stale": stale}
    if chance.random() < 0.3:
        probe["setup"] = {"folder": create | {"url": "/folders", "capture": {"folder": "$.id"}}}
        probe["teardown"] = {
            "find": {"url": "/folders?title={{ marker }}", "capture": {"folder": "$[*].id"}},
            "folder": {"method": "DELETE", "url": "/folders/{{ folder }}"},
        }
    return probe | ({"order": order} if chance.random() < 0.5 else {})


class Collection:
    """Objects by id. A freed id goes to the next object, whoever makes it."""

    def __init__(self):
        self.things, self.theirs = {}, {}

    def add(self, thing):
        key = next(n for n in range(1, 999) if n not in self.things)
        self.things[key] = {"id": key} | thing
        return self.things[key]

    def add_a_strangers(self):
        thing = self.add({"title": f"theirs {len(self.theirs)}"})
        self.theirs[thing["id"]] = dict(thing)


class Liar:
    def __init__(self, chance, db):
        self.chance, self.db, self.lock = chance, db, threading.Lock()
        self.articles, self.folders, self.log, self.sent = Collection(), Collection(), [], []
        self.wrong_ids = chance.choice([None, None, None, "theirs", "nobody's"])
        self.ignores_deletes = chance.random() < 0.25
        self.ignores_filters = chance.random() < 0.3
        self.deletes_anything = chance.random() < 0.3
        self.page_size = chance.choice([100, 100, 4])
        self.cache = {} if chance.random() < 0.25 else None
        self.mishaps, self.count, self.outage, self.at_the_kill = {}, 0, None, None
        self.stranger()
        self.stranger()

    def stranger(self):
        self.articles.add_a_strangers()
        self.folders.add_a_strangers()

    def ours(self):
        both = (self.articles, self.folders)
        return {t["title"] for c in both for key, t in c.things.items() if key not in c.theirs}

    def touched(self):
        both = (self.articles, self.folders)
        return [t for c in both for key, t in c.theirs.items() if c.things.get(key) != t]

    def plan(self, requests):
        """One mishap, at some request of the next run or sweep. An outage lasts to its end."""
        self.count, self.outage, self.at_the_kill = 0, None, None
        self.mishaps = {self.chance.randrange(requests): self.chance.choice(MISHAPS)}

    def heal(self):
        self.mishaps, self.outage, self.cache = {}, None, None
        self.wrong_ids = self.ignores_deletes = self.ignores_filters = None
        self.page_size = 100

    def __call__(self, seen):
        with self.lock:
            if self.at_the_kill is not None:
                return HANG_UP
            mishap, self.count = self.mishaps.get(self.count), self.count + 1
            self.outage = OUTAGES.get(mishap, self.outage)
            self.sent += [(seen.method, seen.path, seen.body)] if seen.body else []
            answer = self.outage or self._through(mishap, seen)
            said = answer and (answer.status, answer.body)
            self.log.append(f"{seen.method} {seen.target} -> {mishap or ''} {said}")
            return answer

    def _through(self, mishap, seen):
        answer = None if mishap in ("lost request", "kill") else self._cached(seen)
        if mishap in ("kill", "kill after the work"):
            with closing(sqlite3.connect(self.db)) as connection:
                self.at_the_kill = connection.execute("SELECT * FROM debts").fetchall()
        if mishap and mishap[:3].isdigit():
            return Answer(int(mishap[:3]))
        return HANG_UP if mishap else answer

    def _cached(self, seen):
        """A cache that keeps each object by its whole URL, for ever, and adds no header."""
        if self.cache is None or seen.method != "GET" or not seen.path.startswith("/things/"):
            return self._answer(seen)
        answer = self.cache.get(seen.target) or self._answer(seen)
        self.cache |= {seen.target: answer} if answer.status == 200 else {}
        return answer

    def _answer(self, seen):
        store = self.folders if seen.path.startswith("/folders") else self.articles
        key = seen.path.rpartition("/")[2]
        if seen.method == "POST":
            made = store.add(seen.json)
            job = {"theirs": min(store.theirs), "nobody's": 900}.get(self.wrong_ids)
            return Answer(202, {"id": job}) if job else Answer(201, dict(made))
        if key.isdigit():
            chosen = store.things.keys() & {int(key)}
        else:
            asked = {} if self.ignores_filters else seen.query
            asked = {name: asked[name] for name in asked.keys() & {"id", "title"}}
            chosen = [
                k for k, t in store.things.items() if all(str(t[n]) == asked[n] for n in asked)
            ]
        if seen.method == "DELETE":
            for each in () if self.ignores_deletes else list(chosen):
                del store.things[each]
            return Answer(204 if chosen or self.deletes_anything else 404)
        if not key.isdigit():
            size = 100 if "title" in seen.query else self.page_size
            return Answer(
                200, [dict(t) for k, t in store.things.items() if k in chosen][::-1][:size]
            )
        if not chosen:
            return Answer(404, {"detail": "not found"})
        if seen.method == "PATCH":
            store.things[int(key)] |= seen.json
        return Answer(200, dict(store.things[int(key)]))


class History:
    def __init__(self, seed, project, runner, site):
        self.chance, self.db, self.runner = random.Random(seed), project.db, runner
        random.seed(seed)  # the watcher draws the possible objects that a run sweeps
        self.probe = settings(self.chance)
        site.script = self.liar = Liar(self.chance, project.db)
        targets = {"t": {"base_url": site.url}}
        self.config = project.write({"targets": targets, "probes": [self.probe]}).load()
        self.liar.log.append(f"seed {seed}: {self.probe}")
        self.sql("DELETE FROM debts")

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.db, timeout=30)) as connection, connection:
            return connection.execute(statement, values).fetchall()

    async def run(self):
        run = (await self.runner.run(self.config, self.config.probes["p"], Trigger.MANUAL)).run
        self.liar.log.append(f"== {run.outcome}: {run.summary}")
        assert "crashed" not in run.summary, self.story()
        self.check()

    async def sweep(self):
        for debt in await self.runner.debts.leftovers():
            swept = await self.runner.sweep(self.config, debt)
            self.liar.log.append(f"== swept {debt.marker}: {swept.settled}, {swept.note}")
        self.check()

    def let_a_day_pass(self):
        self.sql("UPDATE debts SET debt = json_set(debt, '$.created_at', 0)")
        self.liar.log.append("== a day passes")

    def story(self):
        return "\n".join([*self.liar.log, f"left: {self.liar.ours()}"])

    def check(self):
        liar = self.liar
        if liar.at_the_kill is not None:  # all that the process wrote after its death is undone
            self.sql("DELETE FROM debts")
            for row in liar.at_the_kill:
                self.sql(f"INSERT INTO debts VALUES ({', '.join('?' * len(row))})", *row)
            self.sql("UPDATE debts SET lease_until = 0")
            liar.at_the_kill = None
            liar.log.append("== restarted")
        assert not liar.touched(), f"a stranger's object was changed\n{self.story()}"
        listed = {marker for (marker,) in self.sql("SELECT marker FROM debts")}
        assert liar.ours() <= listed, f"an object of ours was forgotten\n{self.story()}"
        assert len(set(liar.sent)) == len(liar.sent), f"a write was repeated\n{self.story()}"

    async def play(self):
        for turn in range(5):
            sweeping = turn and self.chance.random() < 0.5
            self.liar.plan(6 if sweeping else 16)
            await (self.sweep() if sweeping else self.run())
            for _ in range(self.chance.choice([0, 1, 1, 4])):
                self.liar.stranger()
            if self.chance.random() < 0.5:
                self.let_a_day_pass()
        self.liar.heal()
        self.let_a_day_pass()
        for action in (self.sweep, self.run, self.sweep):
            await action()


def is_removable(history, lied_about_deletes):
    """A lost id needs `find`, and a second delete by id after an accepted one needs a source."""
    steps = history.probe["steps"]
    by_marker = re.search("marker", steps["delete"]["url"])
    if "setup" in history.probe and lied_about_deletes:
        return False
    return by_marker or ("find" in steps and ("row" in steps or not lied_about_deletes))


LATER = [pytest.param(n, marks=pytest.mark.slow) for n in range(AT_A_TIME, HISTORIES, AT_A_TIME)]


@pytest.mark.parametrize("first", [0, *LATER])
async def test_nothing_of_theirs_changes_and_nothing_of_ours_is_forgotten(project, server, first):
    async with project.runner() as runner:
        for seed in range(first, first + AT_A_TIME):
            history = History(seed, project, runner, server(Answer()))
            lied = history.liar.ignores_deletes
            await history.play()
            if is_removable(history, lied):
                assert not history.liar.ours(), (
                    f"an object could have been removed\n{history.story()}"
                )
                debts = [json.loads(debt) for (debt,) in history.sql("SELECT debt FROM debts")]
                assert all(each["possible"] for each in debts), (
                    f"a false leftover\n{history.story()}"
                )
