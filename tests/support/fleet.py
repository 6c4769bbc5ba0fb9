"""Schedulers and workers as real processes on one PostgreSQL."""

from contextlib import ExitStack, closing

from tests.support.postgres import query
from tests.support.programs import eventually
from watcher.store import runs, states
from watcher.store.database import Database


class Fleet(ExitStack):
    def __init__(self, project, url):
        super().__init__()
        self.project, self.url = project, url
        project.env["WATCHER_DB"] = url
        self._database = self.enter_context(closing(Database.open(url)))

    def scheduler(self, *arguments):
        return self.enter_context(self.project.serve("--no-worker", *arguments))

    def worker(self, name, *arguments):
        log = self.project.folder / f"worker-{name}.log"
        starting = self.project.start("worker", "--name", name, *arguments, log=log)
        process = self.enter_context(starting)

        def working():
            assert process.poll() is None, log.read_text()
            return "is working" in log.read_text()

        eventually(working, 60)
        return process

    def query(self, sql):
        return query(self.url, sql)

    def read(self, work):
        with self._database.reading() as connection:
            return work(connection)

    def runs(self, probe):
        """Oldest first."""
        return self.read(lambda c: runs.latest(c, probes=[probe]))[::-1]

    def state(self, probe):
        return self.read(lambda c: states.get(c, probe))

    def logs(self):
        return "".join(path.read_text() for path in sorted(self.project.folder.glob("*.log")))
