"""What is refused of SQL and Redis before anything is sent."""

import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.databases import BY_ID, KEYS, MARKED, STEPS
from watcher.config.problems import ConfigError
from watcher.transports.servers.sql.statement import Statement

TARGETS = {"db": {"sql": "postgresql://u@db/x", "redis": "redis://cache"}}


def refusal(project, probe, targets=TARGETS):
    project.write({"probes": [{"name": "p", "target": "db"} | probe], "targets": targets})
    with pytest.raises(ConfigError) as error:
        project.load()
    return str(error.value)


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ({"sql": "select '{{ marker }}'"}, 'add params: {marker: "{{ marker }}"}'),
        ({"sql": "select 1; delete from t"}, "is several statements"),
        ({"sql": "select 'a"}, "never closed"),
        ({"sql": "select 'a\\'; delete from t -- '"}, "before a quote"),
        ({"sql": "select $1"}, "write it like :id"),
        ({"sql": "truncate t"}, "whose rows can be counted"),
        ({"sql": "call purge()"}, "whose rows can be counted"),
        ({"sql": " -- nothing"}, "neither a SELECT"),
        ({"sql": "with d as (DELETE from t returning 1) select 1"}, "a write inside it"),
        ({"sql": "with d as (select 1) delete from t"}, "a write inside it"),
        ({"sql": "insert into a with d as (update t set a=1) select 1"}, "a write inside it"),
        ({"sql": "select 1 into outfile 'x'"}, "INTO"),
        ({"sql": "select :idd", "params": {"id": 1}}, "did you mean 'id'?"),
        ({"sql": "select ':id'", "params": {"id": 1}}, "without quotes"),
        ({"sql": "select 1", "read_only": True}, "does not apply to a step with `sql`"),
        ({"sql": "delete from t", "addresses": "dns"}, "does not apply to a step with `sql`"),
        ({"redis": "GET key"}, "write a list of words"),
        ({"redis": ["GET key"]}, "is not the name of a command"),
        ({"redis": ["{{ marker }}"]}, "is not the name of a command"),
        ({"redis": ["subscribe", "x"]}, "a connection that lasts"),
    ],
)
def test_a_step(project, step, said):
    assert said in refusal(project, {"kind": "http"} | step)


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ({"row": STEPS["delete"]}, "row is a reader, and may be repeated"),
        ({"read": {"redis": ["GETDEL", "{{ id }}"]}}, "read is a reader, and may be repeated"),
        ({"create": STEPS["find"]}, "create begins with SELECT; use INSERT"),
        ({"delete": {"sql": "update t set a = :id", "params": BY_ID}}, "someone else's rows"),
        (
            {"delete": {"sql": "update t set a = :title where id = 1", "params": MARKED}},
            "someone else's rows",
        ),
        (
            {"create": STEPS["create"] | {"sql": "insert or replace into t values (1, :title)"}},
            "could overwrite",
        ),
        (KEYS | {"create": {"redis": ["SET", "key", "{{ marker }}"]}}, "someone else's 'key'"),
        (KEYS | {"create": {"redis": ["HSET", "h", "f", "{{ marker }}"]}}, "someone else's 'h f'"),
        (KEYS | {"delete": {"redis": ["DEL", "{{ marker }}", "b"]}}, "someone else's 'b'"),
        (KEYS | {"delete": {"redis": ["FLUSHALL"]}}, "someone else's object"),
        (KEYS | {"delete": {"redis": ["RENAME", "{{ marker }}", "b"]}}, "someone else's 'b'"),
        (KEYS | {"create": {"redis": ["APPEND", "b", "{{ marker }}"]}}, "someone else's 'b'"),
        (KEYS | {"create": {"redis": ["XADD", "b", "maxlen", 9, "{{ marker }}"]}}, "else's 'b'"),
        (KEYS | {"create": {"redis": ["ZADD", "b", "{{ marker }}", "m"]}}, "else's 'b m'"),
        (KEYS | {"delete": {"redis": ["EVAL", "x", 1, "b", "{{ marker }}"]}}, "else's 'b'"),
        (KEYS | {"delete": {"redis": ["EVAL", "x", 0, "{{ marker }}"]}}, "anyone's keys"),
        (KEYS | {"delete": {"redis": ["SINTERSTORE", "{{ marker }}", "b"]}}, "anyone's keys"),
        (
            {"delete": {"sql": "delete from a using b where b.id = :id", "params": BY_ID}},
            "names several tables",
        ),
        (KEYS | {"delete": KEYS["key"]}, "GET is a read"),
    ],
)
def test_a_cycle(project, steps, said):
    assert said in refusal(project, {"kind": "cycle", "steps": STEPS | steps})


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ({"base_url": "http://a"}, "name a `target` that has `sql`"),
        ({"sql": "oracle://u:hunter22@db"}, "is not a URL of postgresql"),
        ({"sql": "host=db password=hunter22"}, "is not a URL of postgresql"),
        ({"sql": "postgresql://u:hunter22/x@db/x"}, "write / ? # and @ as"),
        ({"sql": "postgresql://u:12#hunter22@db/x"}, "write / ? # and @ as"),
        ({"sql": "postgresql://u:a@hunter22@db/x"}, "write it as %40"),
        ({"sql": "mysql://u:hunter22@db/x?useSSL=true"}, "has the option useSSL"),
        ({"sql": "sqlite://site.db"}, "must name a file"),
        ({"sql": "mysql://db", "proxy": "http://p"}, "carries only HTTP"),
        ({"sql": "mysql://db", "auth": {"bearer": "hunter22"}}, "password in the URL"),
        ({"redis": "redis://:hunter22@cache/zero"}, "no number"),
        ({"redis": "redis://cache?retry_on_timeout=1"}, "has the option retry_on_timeout"),
    ],
)
def test_a_target(project, target, said):
    found = refusal(project, {"kind": "http", "sql": "select 1"}, {"db": target})
    assert (said in found, "hunter22" in found) == (True, False), found


@pytest.mark.parametrize(("step", "extra"), [(STEPS["find"], "sql"), (KEYS["key"], "redis")])
def test_a_missing_driver_names_its_extra(project, monkeypatch, step, extra):
    monkeypatch.setattr("watcher.transports.servers.base.find_spec", lambda _: None)
    assert f"pip install '.[{extra}]'" in refusal(project, {"kind": "http"} | step)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("DELETE FROM s.t WHERE id = :id RETURNING :x;", "s.t where id = :id"),
        (
            "update t a set b = (select 1 from u where c = :x) where a.id = :id",
            "t a where a.id = :id",
        ),
        ("delete from t -- where\n where id = :id", "t where id = :id"),
        ("delete from t using u where u.id = :id", None),
        ("update t set a = 1 from u where u.id = :id", None),
        ("update t, u set a = 1 where u.id = :id", None),
    ],
)
def test_the_rows_that_a_write_names(sql, rows):
    assert Statement(sql).rows == rows


_NOISE = st.text(alphabet=':a;%?$-/* "\n', max_size=8)
_TERMS = st.one_of(
    st.sampled_from([":a", ":b"]),
    _NOISE.map(lambda text: f"'{text}'''"),
    _NOISE.map(lambda text: f"1 /* {text.replace('*', '')}' */"),
    _NOISE.map(lambda text: f"1 -- {text.replace(chr(10), '')}'\n"),
)


@given(st.lists(_TERMS, min_size=1, max_size=6))
def test_parameters_are_found_where_sqlite_finds_them(terms):
    text, values = f"select {', '.join(terms)}", {"a": "x", "b": 2}
    statement, database = Statement(text), sqlite3.connect(":memory:")
    query = statement.query(values)
    ours = database.execute(query.text(lambda _: "?"), query.values).fetchall()
    assert ours == database.execute(text, values).fetchall()
    database.close()
