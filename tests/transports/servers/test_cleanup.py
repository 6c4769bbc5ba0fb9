"""Clean-up and revisits on real PostgreSQL and Redis, where a write's reply can mislead."""

import subprocess

import pytest

from tests.support.databases import BY_ID, KEYS, STEPS, STRANGERS, Articles, redis_server
from tests.support.debts import leftovers, let_a_day_pass, let_time_pass, sweep
from tests.support.postgres import binary, postgres, query
from tests.support.programs import eventually

QUICK = {"poll": "20ms", "watch": "300ms"}
KEY = "probe:{{ marker }}"


@pytest.fixture
def table(postgres_url):
    return Articles(postgres_url).fill()


async def cycle(project, target, steps, **more):
    probe = {"kind": "cycle", "target": "db", "steps": steps, "stale": QUICK} | more
    return await project.run(probe, targets={"db": target})


def add_trigger(table, event, body):
    table.query(f"create function f() returns trigger as $$ begin {body}; end $$ language plpgsql")
    table.query(f"create trigger t before {event} on articles for each row execute function f()")


async def test_restoring_an_older_dump_brings_one_row_back_and_loses_another(project, table):
    dump = project.folder / "dump.sql"
    run = await cycle(project, {"sql": table.url}, STEPS, revisit={"kept": ["1h"]})
    [first_kept] = table.rows[len(STRANGERS) :]
    subprocess.run([binary("pg_dump"), "--clean", "-f", dump, table.url], check=True)
    let_time_pass(project, 3600)
    assert (run.outcome, (await project.run()).outcome) == ("pass", "pass")
    [second_kept] = table.rows[len(STRANGERS) :]

    restore = [binary("psql"), "-v", "ON_ERROR_STOP=1", "-f", dump, table.url]
    subprocess.run(restore, check=True, capture_output=True)
    let_time_pass(project, 3600)
    run = await project.run()
    found = {revisit["marker"]: revisit["result"] for revisit in run.details["revisits"]}
    assert sorted(run.reasons) == ["data_lost", "resurrected"]
    assert (found[first_kept[1]], found[second_kept[1]]) == ("resurrected", "data_lost")

    await project.run()
    assert (first_kept in table.rows, table.rows[: len(STRANGERS)]) == (False, STRANGERS)


async def test_a_row_whose_commit_waited_for_a_standby_is_removed_when_it_appears(project):
    def wait_for(standby):
        query(database.url(), f"alter system set synchronous_standby_names = '{standby}'")
        query(database.url(), "select pg_reload_conf()")

    def is_waiting():
        return query(database.url(), "select 1 from pg_stat_activity where wait_event = 'SyncRep'")

    with postgres() as database:
        table = Articles(database.url()).fill()
        wait_for("away")
        eventually(lambda: table.query("show synchronous_standby_names") == [("away",)])
        run = await cycle(project, {"sql": table.url}, STEPS, timeout="2s")
        assert (run.reason, bool(is_waiting()), table.rows) == ("timeout", True, STRANGERS)
        let_a_day_pass(project)
        assert [debt.settled for debt in await sweep(project)] == [False]

        wait_for("")
        eventually(lambda: table.rows != STRANGERS)
        assert ([debt.settled for debt in await sweep(project)], table.rows) == ([True], STRANGERS)


async def test_an_insert_that_a_trigger_routes_to_a_child_table_is_removed(project, table):
    table.query("create table recent () inherits (articles)")
    add_trigger(table, "insert", "insert into recent values (new.*); return null")
    create = {
        "sql": "insert into articles (title) values (:title)",
        "params": STEPS["find"]["params"],
    }
    steps = STEPS | {"create": create}
    run = await cycle(
        project, {"sql": table.url}, steps, order=["create", "find", "delete", "find"]
    )
    assert (run.outcome, table.rows, await leftovers(project)) == ("pass", STRANGERS, [])


async def test_a_soft_delete_by_a_trigger_passes_because_the_read_shows_it_gone(project, table):
    table.query("alter table articles add deleted boolean default false")
    add_trigger(
        table, "delete", "update articles set deleted = true where id = old.id; return null"
    )
    row = {"sql": "select title from articles where id = :id and not deleted", "params": BY_ID}
    steps = {"create": STEPS["create"], "row": row, "delete": STEPS["delete"]}
    run = await cycle(project, {"sql": table.url}, steps)
    assert (run.outcome, await leftovers(project)) == ("pass", [])


@pytest.mark.parametrize(
    "create",
    [
        ["EVAL", "redis.call('SET', KEYS[1], ARGV[1])", 1, KEY, "{{ marker }}"],
        ["SET", KEY, "{{ marker }}", "NX", "GET"],
    ],
    ids=["a script with no return", "SET NX GET"],
)
async def test_a_create_that_answers_nil_is_removed(project, keys, create):
    run = await cycle(project, {"redis": keys.url}, KEYS | {"create": {"redis": create}})
    assert (run.outcome, keys.client.keys(), await leftovers(project)) == ("pass", [], [])


async def test_after_a_failover_the_message_says_what_to_do_with_the_leftover(project, keys):
    keys.client.execute_command("ACL", "SETUSER", "default", "-del")
    await cycle(project, {"redis": keys.url}, KEYS)
    keys.client.execute_command("ACL", "SETUSER", "default", "+del")
    with redis_server(project.folder, follows=keys.port) as promoted:
        eventually(promoted.client.keys)
        promoted.client.replicaof("NO", "ONE")
        keys.client.replicaof("127.0.0.1", promoted.port)
        assert (await cycle(project, {"redis": promoted.url}, KEYS)).outcome == "pass"
        [debt] = await sweep(project)
    assert f"watcher cleanup --forget {debt.marker}" in debt.note
