"""Schedulers and workers as real processes on one PostgreSQL."""

from contextlib import ExitStack, closing, suppress
from functools import cached_property
from typing import NamedTuple

from tests.support.postgres import query
from tests.support.programs import eventually
from watcher.store import runs, states
from watcher.store.connect import connect
from watcher.store.database import StoreError

_ACCOUNTS = """
CREATE TABLE accounts (LIKE claims, was_off_schedule boolean, was_waiting boolean);
CREATE FUNCTION account() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO accounts SELECT NEW.*, OLD.off_schedule, OLD.worker IS NULL; RETURN NULL;
END $$;
CREATE TRIGGER accounting AFTER INSERT OR UPDATE ON claims FOR EACH ROW EXECUTE FUNCTION account()
"""


class Begun(NamedTuple):
    at: float
    slot: float
    run_id: str


def until_it_says(process, words):
    def said():
        assert process.poll() is None, process.log.read_text()
        return words in process.log.read_text()

    eventually(said, 60)
    return process


class Fleet(ExitStack):
    def __init__(self, project, url):
        super().__init__()
        self.project, self.url = project, url
        project.env["WATCHER_DB"] = url

    @cached_property
    def _database(self):
        return self.enter_context(closing(connect(self.url)))

    def scheduler(self, *arguments):
        return self.enter_context(self.project.serve("--no-worker", *arguments))

    def launch(self, name, *arguments):
        """A process that has not got anywhere yet."""
        log = self.project.folder / f"{name}.log"
        process = self.enter_context(self.project.start(*arguments, "--name", name, log=log))
        process.log = log
        return process

    def worker(self, name, *arguments):
        return until_it_says(self.launch(name, "worker", *arguments), "is working")

    def query(self, sql):
        return query(self.url, sql)

    def read(self, work):
        # The first try may be on a connection from before a restart of the database.
        with suppress(StoreError), self._database.reading() as connection:
            return work(connection)
        with self._database.reading() as connection:
            return work(connection)

    def runs(self, probe):
        """Oldest first."""
        return self.read(lambda c: runs.latest(c, probes=[probe]))[::-1]

    def state(self, probe):
        return self.read(lambda c: states.get(c, probe))

    def keep_accounts(self):
        """Have PostgreSQL note every change to a claim, which the watcher itself forgets."""
        connect(self.url).close()
        self.query(_ACCOUNTS)

    def begun(self, probe):
        rows = self.query(
            "SELECT started_at, slot, run_id FROM accounts "
            f"WHERE probe = '{probe}' AND was_waiting AND worker IS NOT NULL ORDER BY 1"
        )
        return [Begun(*row) for row in rows]

    def check_accounts(self, probe):
        """Once all is quiet: each slot was begun once and has its one run, or was missed."""
        begun, state = self.begun(probe), self.state(probe)
        stored = [run.id for run in self.runs(probe) if "late_for" not in run.details]
        assert sorted(stored) == sorted(each.run_id for each in begun)
        assert len({each.slot for each in begun}) == len(begun) == sum(state.runs.values())
        # A first or catch-up run that is still open at the next slot stands for that one too.
        ((first, shared),) = self.query(
            "SELECT min(slot), count(*) FILTER (WHERE was_off_schedule AND NOT off_schedule "
            "AND run_id IN (SELECT run_id FROM accounts WHERE worker IS NOT NULL)) "
            f"FROM accounts WHERE probe = '{probe}'"
        )
        slots = 1 + self.project.load().probes[probe].schedule.count(first, state.last_slot)
        assert slots == len(begun) + shared + sum(state.missed.values()), (begun, shared, state)

    def logs(self):
        return "".join(path.read_text() for path in sorted(self.project.folder.glob("*.log")))
