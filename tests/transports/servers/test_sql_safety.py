"""The SQL safety checks do no harm, need no extra privileges, and pass on a healthy database."""

import asyncio
import json
import os
import sqlite3
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support import users
from tests.support.databases import BY_ID, MARKED, STEPS, STRANGERS, Articles, mariadb
from tests.support.debts import leftovers
from tests.support.pgbouncer import pgbouncer
from tests.support.postgres import postgres
from tests.support.programs import eventually
from watcher.kinds.context import Context
from watcher.transports.clock import RunClock
from watcher.transports.servers.sql.database import Database
from watcher.transports.servers.sql.sqlite import _is_in_wal_mode
from watcher.transports.servers.sql.transport import SQL
from watcher.transports.session import Draft, Network, Session
from watcher.transports.settings import Step, Target

MARKER, REVISION = "watcherabcdefghjkmnpq", "revabcdefghjkmnpq"
OURS = (3, MARKER)
DELETE_BY_ID = "delete from articles where id = :id"
DELETE_BY_MARKER = "delete from articles where title = :title"
UPDATE_BY_MARKER = "update articles set title = 'changed' where title = :title"


def send(url, sql, *, max_body="10MB", **step):
    """Send one statement as a cycle would, and return the visit. Its own row has the id 3."""
    known = BY_ID | MARKED
    params = {name: value for name, value in known.items() if f":{name}" in sql}
    draft = Draft("step", {"id": 3, "marker": MARKER}, own_words={MARKER, REVISION})

    async def visit():
        network, target = Network(), Target(sql=url, max_body=max_body)
        with closing(network.stalls):
            clock = RunClock(network.stalls)
            session = Session(network=network, target=target, clock=clock, timeout=20)
            work = SQL.perform(Step(sql=sql, params=params, **step), draft, session)
            return await session.record(draft, work)

    return asyncio.run(visit())


def count_of(visit):
    assert visit.failure is None, visit.failure
    assert not visit.reply.is_error, visit.reply.text
    return int(visit.reply.header("count"))


def reason_of(visit):
    return (visit.failure or visit.reply).reason


async def cycle(project, url, steps=STEPS, **more):
    probe = {"kind": "cycle", "target": "db", "steps": steps} | more
    probe["stale"] = {"poll": "20ms", "watch": "300ms"}
    return await project.run(probe, targets={"db": {"sql": url, "max_body": "100kB"}})


def add_our_row(articles):
    articles.query(f"insert into articles (id, title) values {OURS}")


def account_with(articles, *grants):
    """Make an account that has only these privileges, and return its URL."""
    name = f"user{uuid.uuid4().hex[:12]}"
    password = "password" if articles.sort == "postgresql" else "identified by"
    articles.query(f"create user {name} {password} 'its-own-word'")
    for grant in grants:
        articles.query(f"grant {grant} to {name}")
    return f"{articles.sort}://{name}:its-own-word@{articles.url.partition('@')[2]}"


def set_for_database(articles, setting):
    articles.query(f"alter database {urlsplit(articles.url).path[1:]} set {setting}")


@pytest.fixture
def on_postgres(postgres_url):
    return Articles(postgres_url).fill()


@pytest.fixture
def on_mariadb(mariadb_server):
    return Articles(mariadb_server.new_database()).fill()


@pytest.fixture(scope="module")
def strict_mariadb_server(tmp_path_factory):
    """It has the strictest isolation, and a binary log that forbids writes at READ COMMITTED."""
    options = ["--log-bin", "--binlog-format=statement", "--log-bin-trust-function-creators"]
    options += ["--transaction-isolation=serializable", "--loose-innodb-snapshot-isolation"]
    with mariadb(tmp_path_factory.mktemp("strict"), "--server-id=1", *options) as started:
        yield started


# Columns that the cycle never names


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


@contextmanager
def holding(articles, *statements):
    """Run the statements in a transaction of an application, which commits when the block ends."""
    with closing(articles.connect()) as application:
        for statement in ("begin", *statements):
            application.cursor().execute(statement)
        yield
        application.cursor().execute("commit")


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


# A SQLite file that belongs to another user


READ, WRITE = "select title from articles", "insert into articles values ('second')"


@pytest.fixture
def application():
    with users.process_of(users.APPLICATION) as call:
        yield call


@pytest.fixture
def watcher():
    with users.process_of(users.WATCHER) as call:
        yield call


@pytest.fixture
def file(application):
    """The application's database in WAL mode, in a folder where everyone can create files."""
    with tempfile.TemporaryDirectory(prefix="watcher-sqlite-") as folder:
        Path(folder).chmod(0o777)
        script = "pragma journal_mode = wal; create table articles as select 'first' as title"
        application(users.run_script, path := Path(folder, "site.db"), script)
        path.chmod(0o644)
        yield path


@pytest.mark.slow
@pytest.mark.parametrize(("sql", "through_a_link"), [(READ, False), (WRITE, False), (READ, True)])
def test_another_user_creates_no_files_beside_a_wal_database(
    application, watcher, file, sql, through_a_link
):
    with tempfile.TemporaryDirectory(prefix="watcher-sqlite-") as elsewhere:
        (link := Path(elsewhere, "link.db")).symlink_to(file)
        link.parent.chmod(0o555)
        reason, message = watcher(users.send_as_watcher, link if through_a_link else file, sql)
    assert list(file.parent.iterdir()) == [file]
    application(users.run_script, file, WRITE)
    assert (reason, "WAL" in message) == ("probe_error", True)


@pytest.mark.slow
def test_a_wal_database_in_a_read_only_folder_is_read_while_the_application_has_it_open(
    application, watcher, file
):
    file.parent.chmod(0o555)
    reason, message = watcher(users.send_as_watcher, file, READ)
    assert (reason, "WAL" in message) == ("probe_error", True)
    file.parent.chmod(0o777)
    application(users.keep_open, file)
    file.parent.chmod(0o555)
    assert watcher(users.send_as_watcher, file, READ) == (None, '[{"title": "first"}]')
    application(users.run_script, file, WRITE)


@pytest.mark.slow
def test_the_owner_and_root_read_a_wal_database_and_anyone_reads_another(
    application, watcher, file
):
    expected = (None, '[{"title": "first"}]')
    assert application(users.send_as_watcher, file, READ) == expected
    assert users.send_as_watcher(file, READ) == expected
    application(users.run_script, file, "pragma journal_mode = delete")
    assert watcher(users.send_as_watcher, file, READ) == expected
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.slow
def test_looking_for_wal_mode_keeps_the_lock_of_a_write_in_another_thread(application, file):
    application(users.run_script, file, "pragma journal_mode = delete")
    with holding(Articles(f"sqlite:///{file}"), WRITE):
        assert not _is_in_wal_mode(str(file))
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            application(users.run_script, file, "pragma busy_timeout = 0; begin immediate")


# A connection pooler


@pytest.mark.parametrize(
    ("sql", "step", "reason"),
    [
        ("select * from articles", {}, None),
        ("select nothing from articles", {}, "bad_statement"),
        ("select id, id from articles", {}, "bad_statement"),
        ("select * from articles", {"max_rows": 1}, "too_large"),
        ("delete from articles", {}, "probe_error"),
        ("delete from articles where id < :id", {}, "probe_error"),
        ("insert into articles values (1, 'again')", {}, "bad_statement"),
        (DELETE_BY_ID, {}, None),
    ],
)
def test_a_pooler_keeps_its_connection_to_the_server(on_postgres, tmp_path, sql, step, reason):
    with pgbouncer(tmp_path, on_postgres.url) as url:
        before = Articles(url).query("select pg_backend_pid()")
        assert reason_of(send(url, sql, **step)) == reason
        assert Articles(url).query("select pg_backend_pid()") == before
    assert on_postgres.rows == STRANGERS


# Rows that are far larger than max_body


@pytest.mark.parametrize(
    "sql",
    [
        "select repeat(title, 2000000) as large from articles where id = 1",
        "delete from articles where id = 1 returning repeat(title, 2000000) as large",
    ],
)
def test_a_huge_row_never_reaches_python(articles, monkeypatch, sql):
    rows, encoded = [], Database._encoded

    def noting(database, source, most):
        return encoded(database, (rows.append(len(row)) or row for row in source), most)

    monkeypatch.setattr(Database, "_encoded", noting)
    if articles.sort == "sqlite":
        sql = sql.replace("repeat(title, 2000000)", "zeroblob(10000000)")
    assert (reason_of(send(articles.url, sql, max_body="20kB")), rows) == ("too_large", [])
    assert articles.rows == STRANGERS


def test_a_huge_notice_is_cut_off_too(on_postgres):
    body = "begin raise notice '%', repeat('x', 10000000); return 1; end"
    on_postgres.query(f"create function loud() returns int language plpgsql as $$ {body} $$")
    assert reason_of(send(on_postgres.url, "select loud()", max_body="20kB")) == "too_large"


def test_replies_are_read_and_capped_under_tls(authority):
    with postgres() as server:
        authority.write_server(pem := server.folder / "server.pem")
        os.chown(pem, server.folder.stat().st_uid, -1)
        pem.chmod(0o600)
        admin = Articles(server.url())
        for setting in (f"ssl_cert_file = '{pem}'", f"ssl_key_file = '{pem}'", "ssl = on"):
            admin.query(f"alter system set {setting}")
        admin.query("select pg_reload_conf()")
        eventually(lambda: admin.query("show ssl") == [("on",)])
        url = f"{server.url()}?sslmode=require"
        assert send(url, "select repeat('x', 900000) as x").reply.json == [{"x": "x" * 900_000}]
        assert reason_of(send(url, "select repeat('x', 9000000)", max_body="20kB")) == "too_large"


def test_a_row_just_under_max_body_is_read(articles):
    large = {
        "postgresql": "repeat('x', 2990000)::bytea",  # It is sent as twice as many hex digits.
        "mysql": "repeat('x', 2990000)",
        "sqlite": "replace(hex(zeroblob(1495000)), '0', 'x')",
    }[articles.sort]
    visit = send(articles.url, f"select {large} as large", max_body="3MB")
    assert visit.reply.json == [{"large": "x" * 2_990_000}]
