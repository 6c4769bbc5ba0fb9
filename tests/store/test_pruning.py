"""A database that is full of passes."""

from tests.support.runs import made_run
from watcher.monitoring.retention import Retention
from watcher.store import runs, totals
from watcher.store.database import used_bytes
from watcher.store.pruning import prune_some


def test_a_little_evidence_outlasts_many_passes_which_stay_counted(database):
    failure = made_run(3000, "timeout")
    with database.writing() as connection:
        runs.add(connection, *map(made_run, range(3000)))
        runs.add_uncounted(connection, runs.RunToStore(failure, "", lambda: b"{}"))
        retention = Retention(size=used_bytes(connection) // 2)
        while prune_some(connection, retention, 3001):
            pass
        left = [run.started_at for run in runs.latest(connection)]
        assert left == list(range(3000, 3000 - len(left), -1))
        assert 1 < len(left) <= 1501
        assert totals.outcomes_between(connection, 0, 86400) == {"pass": 3001 - len(left)}
        assert runs.evidence_of(connection, failure.id) == b"{}"
