"""A guarded SQL write waits for its own row, locks no other, and can be rolled back."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.databases import STRANGERS, Articles, mariadb
from tests.support.programs import eventually
from tests.support.statements import (
    DELETE_BY_ID,
    DELETE_BY_MARKER,
    OURS,
    UPDATE_BY_MARKER,
    account_with,
    add_our_row,
    count_of,
    cycle,
    holding,
    reason_of,
    send,
    set_for_database,
)
from watcher.kinds.context import Context
from watcher.transports.servers.sql.database import Database
from watcher.transports.servers.sql.transport import SQL


@pytest.fixture(scope="module")
def strict_mariadb_server(tmp_path_factory):
    """It has the strictest isolation, and a binary log that forbids writes at READ COMMITTED."""
    options = ["--log-bin", "--binlog-format=statement", "--log-bin-trust-function-creators"]
    options += ["--transaction-isolation=serializable", "--loose-innodb-snapshot-isolation"]
    with mariadb(tmp_path_factory.mktemp("strict"), "--server-id=1", *options) as started:
        yield started


# Other transactions that use the cycle's row


def wait_until_a_statement_waits(articles):
    """Wait until one statement is held up by a lock of another connection."""
    waiting = {
        "postgresql": "select 1 from pg_stat_activity "
        "where wait_event_type = 'Lock' and datname = current_database()",
        "mysql": "show engine innodb status",
    }[articles.sort]
    sign = "LOCK WAIT" if articles.sort == "mysql" else "1"
    eventually(lambda: sign in str(articles.query(waiting)).rpartition("LIST OF TRANSACTIONS")[2])


def send_during(articles, sql, *statements):
    """Send a write while a transaction is open, and commit that once the write waits for it."""
    with ThreadPoolExecutor() as threads:
        with holding(articles, *statements):
            write = threads.submit(send, articles.url, sql)
            wait_until_a_statement_waits(articles)
        return write.result()


def put_a_view_in_front(articles, how="view"):
    articles.query("alter table articles rename to stored_articles")
    articles.query("create view articles as select * from stored_articles")
    delete = "delete from stored_articles where id = old.id"
    if how == "rule":
        articles.query(f"create rule deleting as on delete to articles do instead {delete}")
    if how == "trigger":
        body = f"returns trigger language plpgsql as $$ begin {delete}; return old; end $$"
        articles.query(f"create function deleting() {body}")
        when = "instead of delete on articles for each row"
        articles.query(f"create trigger deleting {when} execute function deleting()")


@pytest.fixture(
    params=[
        pytest.param(name, marks=pytest.mark.program)
        for name in (
            "postgres table",
            "postgres serializable",
            "postgres view",
            "postgres rule",
            "postgres trigger",
            "mariadb table",
            "mariadb view",
            "strict_mariadb table",
        )
    ]
)
def busy_articles(request):
    """The articles with the cycle's own row, in each set-up that treats a conflict differently."""
    server, how = request.param.split()
    articles = Articles(request.getfixturevalue(f"{server}_server").new_database()).fill()
    articles.query("alter table articles add indexed int")
    add_our_row(articles)
    if how == "serializable":
        set_for_database(articles, "default_transaction_isolation = serializable")
    elif how != "table":
        put_a_view_in_front(articles, how)
    return articles


async def test_a_cycle_passes_while_an_indexer_holds_its_row(project, served_articles, monkeypatch):
    served_articles.query("alter table articles add indexed int")
    loop, is_held, indexing = asyncio.get_running_loop(), asyncio.Event(), []

    def index():
        with holding(served_articles, "update articles set indexed = 1 where id = 3"):
            loop.call_soon_threadsafe(is_held.set)
            wait_until_a_statement_waits(served_articles)

    async def start_indexing(*_):
        if not indexing:
            indexing.append(loop.run_in_executor(None, index))
        await is_held.wait()

    monkeypatch.setattr(Context, "pause", start_indexing)
    order = ["create", "row", {"wait": "1s"}, "delete", "row"]
    run = await cycle(project, served_articles.url, order=order)
    await indexing[0]
    assert (run.outcome, served_articles.rows) == ("pass", STRANGERS), run.summary


def test_a_delete_waits_for_another_change_of_its_row(busy_articles):
    visit = send_during(busy_articles, DELETE_BY_ID, "update articles set indexed = 1 where id = 3")
    assert (count_of(visit), busy_articles.rows) == (1, STRANGERS)


@pytest.mark.parametrize(
    "handover",
    [
        ["update articles set title = 'third' where id = 3"],
        ["delete from articles where id = 3", "insert into articles values (3, 'third', null)"],
    ],
)
def test_an_id_that_changes_hands_while_the_delete_waits_is_not_deleted(busy_articles, handover):
    visit = send_during(busy_articles, DELETE_BY_ID, *handover)
    assert (visit.reply.header("count"), busy_articles.rows) == ("0", [*STRANGERS, (3, "third")])


@pytest.mark.parametrize("sql", [DELETE_BY_ID, "update articles set title = 'x' where id = :id"])
def test_an_id_that_changes_hands_between_the_check_and_the_write_is_left_alone(
    articles, monkeypatch, sql
):
    add_our_row(articles)
    write = Database._write

    def hand_over_first(*arguments):
        articles.query("update articles set title = 'third' where id = 3")
        return write(*arguments)

    monkeypatch.setattr(Database, "_write", hand_over_first)
    assert (count_of(send(articles.url, sql)), articles.rows) == (0, [*STRANGERS, (3, "third")])


def test_a_conflict_that_never_ends_is_reported_after_a_few_attempts(on_postgres):
    add_our_row(on_postgres)
    on_postgres.query("create sequence attempts")
    body = "begin perform nextval('attempts'); raise serialization_failure; end"
    on_postgres.query(f"create function fail() returns trigger language plpgsql as $$ {body} $$")
    on_postgres.query("create trigger fail before delete on articles execute function fail()")
    assert reason_of(send(on_postgres.url, DELETE_BY_ID)) == "server_error"
    assert on_postgres.query("select last_value from attempts") == [(5,)]


# Locks on other rows


def reshape(articles, shape):
    if shape == "view":
        put_a_view_in_front(articles)
    elif shape == "binary key":
        articles.query("alter table articles modify id int, add part binary(2) default x'ff27'")
        articles.query("alter table articles drop primary key, add primary key (part, id)")
    elif shape == "no key":
        articles.query("alter table articles modify id int, drop primary key")


@pytest.mark.program
@pytest.mark.parametrize("sql", [DELETE_BY_MARKER, UPDATE_BY_MARKER])
@pytest.mark.parametrize(
    ("server", "shape"),
    [
        *(("mariadb", shape) for shape in ("table", "view", "binary key", "no key")),
        ("strict_mariadb", "table"),
    ],
)
def test_a_write_by_a_marker_without_an_index_blocks_no_other_row(
    request, monkeypatch, server, shape, sql
):
    articles = Articles(request.getfixturevalue(f"{server}_server").new_database()).fill()
    add_our_row(articles)
    reshape(articles, shape)
    seen = []

    def use_the_table_and_commit(connection):
        with closing(articles.connect()) as application, application.cursor() as cursor:
            cursor.execute("set innodb_lock_wait_timeout = 1")
            cursor.execute("insert into articles (id, title) values (4, 'fourth')")
            cursor.execute("select id from articles order by id for update skip locked")
            seen.extend(cursor.fetchall())
        connection.query("commit")

    monkeypatch.setattr("pymysql.connections.Connection.commit", use_the_table_and_commit)
    assert (count_of(send(articles.url, sql)), seen) == (1, [(1,), (2,), (4,)])


@pytest.mark.parametrize("sql", [DELETE_BY_MARKER, "select id from articles where title = :title"])
def test_a_statement_by_the_marker_waits_for_no_other_row(busy_articles, sql):
    with holding(busy_articles, "update articles set indexed = 1 where id = 2"):
        assert count_of(send(busy_articles.url, sql)) == 1


def test_a_write_that_is_held_back_takes_no_lock(articles):
    with holding(articles, "update articles set title = 'second' where id = 2"):
        visit = send(articles.url, "delete from articles where id + 1 = :id")
    assert (reason_of(visit), articles.rows) == ("probe_error", STRANGERS)


# Tables that cannot roll back


@pytest.mark.parametrize("engine", ["MyISAM", "Aria", "MEMORY"])
@pytest.mark.parametrize(
    "sql",
    ["delete from outer_view", "update articles set title = 'x'", "insert into articles values ()"],
)
def test_a_write_through_a_view_of_a_table_that_cannot_roll_back_is_not_sent(
    on_mariadb, engine, sql
):
    add_our_row(on_mariadb)
    on_mariadb.query(f"alter table articles engine = {engine}")
    put_a_view_in_front(on_mariadb)
    on_mariadb.query("create view outer_view as select * from articles")
    url = account_with(on_mariadb, "select, insert, update on articles", "all on outer_view")
    visit = send(url, sql)
    assert (reason_of(visit), on_mariadb.rows) == ("probe_error", [*STRANGERS, OURS])
    assert visit.exchanges[0].reached == "not_sent"


def test_a_write_through_a_view_needs_no_privilege_on_the_table_behind_it(on_mariadb):
    add_our_row(on_mariadb)
    put_a_view_in_front(on_mariadb)
    url = account_with(on_mariadb, "select (id, title), delete on articles")
    assert (count_of(send(url, DELETE_BY_ID)), on_mariadb.rows) == (1, STRANGERS)


def test_a_write_through_a_view_that_cannot_be_checked_is_not_sent(on_mariadb):
    put_a_view_in_front(on_mariadb)
    visit = send(account_with(on_mariadb, "delete on articles"), "delete from articles")
    assert (reason_of(visit), visit.exchanges[0].reached) == ("probe_error", "not_sent")


def test_a_versioned_table_that_cannot_roll_back_is_not_written(on_mariadb):
    on_mariadb.query("alter table articles engine = MyISAM, add system versioning")
    visit = send(on_mariadb.url, "delete from articles")
    assert (reason_of(visit), on_mariadb.rows) == ("probe_error", STRANGERS)


def test_a_table_that_is_only_read_need_not_roll_back(on_mariadb):
    on_mariadb.query("create table title (id int) engine = MyISAM select 3 as id")
    insert = "insert into articles (id, title) select id, :title from title"
    assert count_of(send(on_mariadb.url, insert)) == 1
    delete = f"{DELETE_BY_MARKER} and id in (select id from title)"
    assert (count_of(send(on_mariadb.url, delete)), on_mariadb.rows) == (1, STRANGERS)


def test_a_rollback_that_leaves_the_work_of_a_trigger_is_not_called_harmless(on_mariadb):
    on_mariadb.query("create table audit (id int) engine = MyISAM")
    note = "for each row insert into audit values (old.id)"
    on_mariadb.query(f"create trigger noting after delete on articles {note}")
    reply = send(on_mariadb.url, "delete from articles").reply
    assert (reply.reason, on_mariadb.rows) == ("probe_error", STRANGERS)
    assert not SQL.meaning(reply).is_rejection
