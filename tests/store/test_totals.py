"""What is left of pruned runs, and what reading a period costs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import event

from watcher.store import periods
from watcher.store.totals import Spread


@given(st.integers(1, 300), st.integers(0, 999), st.integers(1, 60), st.integers(-9, 20_000))
def test_evenly_spaced_runs_are_divided_exactly(count, first, step, edge):
    times = [first + step * index for index in range(count)]
    assert Spread(count, times[0], times[-1]).before(edge) == sum(at < edge for at in times)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_passes_are_counted_from_indexes_alone(database):
    with database.reading() as connection:
        asked = []
        event.listen(connection, "before_cursor_execute", lambda *call: asked.append(call[2:4]))
        periods.count_runs(connection, 0, 1)
        periods.count_by_probe(connection, 0, 1)
        list(periods.unusual_runs(connection, 0, 1))
        steps = [
            row[3]
            for query, values in asked.copy()
            for row in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {query}", values)
            if " runs" in row[3]
        ]
    assert len(steps) >= 4
    assert [s for s in steps if "COVERING INDEX" not in s and "runs_unusual" not in s] == []
