"""The guard of an SQL write copes with columns that the cycle never names."""

import asyncio
import json

import pytest

from tests.support.databases import STEPS, STRANGERS
from tests.support.debts import leftovers
from tests.support.statements import (
    DELETE_BY_ID,
    MARKER,
    OURS,
    REVISION,
    account_with,
    add_our_row,
    count_of,
    cycle,
    reason_of,
    send,
    set_for_database,
)
from watcher.transports.servers.sql.transport import SQL
from watcher.transports.settings import Step

AWKWARD_VALUES = [
    ("datestyle = 'SQL, DMY'", "timestamptz", "2027-01-02 03:04+00", "02/01/2027 03:04:00 UTC"),
    ("datestyle = 'German'", "timestamptz", "2027-01-02 03:04+00", "02.01.2027 03:04:00 UTC"),
    ("intervalstyle = 'iso_8601'", "interval", "90 seconds", "PT1M30S"),
    ("intervalstyle = 'sql_standard'", "interval[]", "{90 seconds}", ["0:01:30"]),
    ("datestyle = 'ISO'", "time", "24:00", "24:00:00"),
    pytest.param("datestyle = 'ISO'", "jsonb", "9" * 5000, "9" * 5000, id="long number"),
]


@pytest.mark.parametrize(("setting", "type_", "value", "shown"), AWKWARD_VALUES)
async def test_a_value_that_the_driver_cannot_convert_is_text_and_stops_no_delete(
    project, on_postgres, setting, type_, value, shown
):
    on_postgres.query(f"alter table articles add extra {type_} default '{value}'")
    set_for_database(on_postgres, setting)
    set_for_database(on_postgres, "timezone = 'UTC'")
    run = await cycle(project, on_postgres.url)
    assert (run.outcome, on_postgres.rows) == ("pass", STRANGERS), run.summary
    visit = await asyncio.to_thread(send, on_postgres.url, "select * from articles")
    assert visit.reply.json[0]["extra"] == shown


async def test_a_cycle_needs_no_privilege_beyond_its_own_statements(project, served_articles):
    served_articles.query("alter table articles add secret varchar(20) default 'private'")
    grants = ["select (id, title), insert (id, title), delete on articles"]
    if served_articles.sort == "postgresql":
        grants.append("usage on articles_id_seq")
    url = account_with(served_articles, *grants)
    run = await cycle(project, url)
    assert (run.outcome, served_articles.rows) == ("pass", STRANGERS), run.summary
    assert await leftovers(project) == []
    implicit_read = SQL.read_at(Step(**STEPS["delete"]))["sql"]
    assert SQL.meaning((await asyncio.to_thread(send, url, implicit_read)).reply).is_rejection


async def test_a_column_that_is_larger_than_max_body_stops_no_delete(project, articles):
    large = {
        "postgresql": "text generated always as (repeat('x', 2000000)) stored",
        "mysql": "longtext default (repeat('x', 2000000))",
        "sqlite": "blob as (zeroblob(500000))",  # SQLite loads no more than max_body + 1 MB.
    }
    articles.query(f"alter table articles add body {large[articles.sort]}")
    run = await cycle(project, articles.url)
    assert (run.outcome, articles.rows) == ("pass", STRANGERS), run.summary


def test_the_guard_copes_with_any_name_and_any_bytes_in_other_columns(articles):
    name, binary, invalid, unusual = {
        "postgresql": ('"a"" :id %s\\"', "bytea", "'\\xff00fe'", "point"),
        "mysql": ("`a`` :id %s\\`", "blob", "x'ff00fe'", "point"),
        "sqlite": ('"a"" :id %s\\"', "text", "cast(x'ff00fe' as text)", "point"),
    }[articles.sort]
    articles.query(f"create table odd ({name} {binary}, b {unusual}, c text, id int, title text)")
    articles.query(f"insert into odd values ({invalid}, null, '日本語 😀', 3, '{MARKER}')")
    assert count_of(send(articles.url, "select * from odd")) == 1
    assert count_of(send(articles.url, "update odd set id = 3 where id = :id")) == 1
    assert count_of(send(articles.url, "delete from odd where id = :id")) == 1


@pytest.mark.parametrize("place", ["upper case", "revision", "json", "binary"])
def test_the_guard_finds_the_marker_wherever_the_row_has_it(articles, place):
    binary = "bytea" if articles.sort == "postgresql" else "blob"
    type_, value = {
        "upper case": ("varchar(99)", f"An article: {MARKER.upper()}"),
        "revision": ("text", REVISION),
        "json": ("json", json.dumps({"title": MARKER})),
        "binary": (binary, MARKER),
    }[place]
    articles.query(f"create table notes (id int primary key, note {type_})")
    articles.query(f"insert into notes values (3, '{value}')")
    assert count_of(send(articles.url, "delete from notes where id = :id")) == 1


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM articles -- where\n WHERE id = :id or id = -1 -- the end",
        "update articles as a set title = 'gone' where a.id = :id /* limit */;",
        "delete from articles where id in (select id from articles order by id) and id = :id",
    ],
)
def test_the_guard_keeps_the_meaning_of_a_statement(articles, sql):
    add_our_row(articles)
    assert count_of(send(articles.url, sql)) == 1
    assert (articles.rows[:2], OURS in articles.rows) == (STRANGERS, False)


def test_the_guard_understands_the_syntax_of_each_database(articles):
    add_our_row(articles)
    quoted = "`order`" if articles.sort == "mysql" else '"order"'
    articles.query(f"alter table articles add {quoted} int")
    sql = {
        "postgresql": 'delete from only public."articles" a where a.order is null and id = :id',
        "mysql": "delete from `articles` where id >= :id # or so\n order by id desc limit 1",
        "sqlite": "delete from main.[articles] where [order] is null and id = :id returning id",
    }[articles.sort]
    assert (count_of(send(articles.url, sql)), articles.rows) == (1, STRANGERS)


def test_a_stray_bracket_cannot_escape_the_guard(articles):
    add_our_row(articles)
    visit = send(articles.url, f"{DELETE_BY_ID} and 1 = 1) or (1 = 1", max_rows=5)
    assert (reason_of(visit), articles.rows) == ("bad_statement", [*STRANGERS, OURS])
