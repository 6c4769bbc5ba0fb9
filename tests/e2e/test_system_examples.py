"""The examples that read databases, caches and DNS, on the real programs."""

import json
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.databases import STRANGERS, Articles, mariadb, redis_server
from tests.support.postgres import postgres
from tests.support.programs import eventually, listening, program
from tests.support.project import ROOT
from tests.support.servers import Answer, free_port

CANARIES = "create table canaries (name varchar(40) primary key, revision varchar(40))"


def run_example(project, name, **env):
    shutil.copy(ROOT / "probes" / f"{name}.yaml", project.config_path)
    project.env = env
    [run] = project.json("run")
    assert project.cli("cleanup").stdout == "There are no leftovers.\n"
    return run


def lagging(run):
    return {(each["after"], each["reader"]) for each in run["windows"] if each["stale_reads"]}


def test_the_sql_example_on_mariadb(project):
    with mariadb(project.folder) as server:
        (database := Articles(server.new_database())).query(CANARIES)
        urls = {"PRIMARY_SQL_URL": database.url, "STANDBY_SQL_URL": database.url}
        assert run_example(project, "sql-replica", **urls)["outcome"] == "pass"
        assert database.query("select * from canaries") == []
    assert [test["result"] for test in project.json("selftest")] == ["proven"]


def test_the_redis_example(project):
    with redis_server(project.folder) as keys:
        run = run_example(project, "redis-replica", REDIS_URL=keys.url, REPLICA_REDIS_URL=keys.url)
        assert (run["outcome"], keys.client.keys()) == ("pass", [])


def api_on(articles, keys):
    """It writes to the database, and keeps what is read in the cache until a write."""

    def script(seen):
        if seen.method == "POST":
            insert = f"insert into articles (title) values ('{seen.json['title']}') returning id"
            return Answer(201, {"id": articles.query(insert)[0][0]})
        if not (number := seen.path.rpartition("/")[2]).isdigit():
            return Answer(405)
        if seen.method == "DELETE":
            articles.query(f"delete from articles where id = {number}")
            keys.delete(f"article:{number}")
            return Answer(204)
        for (title,) in articles.query(f"select title from articles where id = {number}"):
            keys.set(f"article:{number}", body := json.dumps({"id": number, "title": title}))
            return Answer(200, body)
        return Answer(404)

    return script


def test_the_layer_that_lags_is_named(project, server):
    with postgres() as primary, redis_server(project.folder) as cache:
        articles = Articles(primary.url()).fill()
        with postgres("recovery_min_apply_delay=4s", primary=primary) as standby:
            run = run_example(
                project,
                "find-the-layer",
                API_URL=server(api_on(articles, cache.client)).url,
                API_TOKEN="a-token",
                PRIMARY_SQL_URL=primary.url(),
                STANDBY_SQL_URL=standby.url(),
                REDIS_URL=cache.url,
            )
        assert (articles.rows, cache.client.keys()) == (STRANGERS, [])
    assert (run["reasons"], lagging(run)) == (
        ["stale_read"],
        {("create", "replica"), ("delete", "replica")},
    )
    assert "row, the source, had the create at once: replica lags behind it" in run["summary"]


NAMED = """
include "{folder}/tsig.key";
controls {{ }};
options {{
  directory "{folder}"; pid-file none; session-keyfile none; recursion no; notify no;
  dnssec-validation no; listen-on port {port} {{ 127.0.0.1; }}; listen-on-v6 {{ none; }};
}};
zone "example.test" {{ type primary; file "zone"; allow-update {{ key canary; }}; }};
"""
ZONE = "$TTL 60\n@ SOA ns root 1 60 60 60 60\n@ NS ns\nns A 127.0.0.1\n"


@pytest.fixture
def bind(tmp_path):
    """The variables of the DNS example, for a real BIND."""
    port, key = free_port(), tmp_path / "tsig.key"
    key.write_bytes(subprocess.check_output([program("tsig-keygen", "bind9"), "canary"]))
    (tmp_path / "zone").write_text(ZONE)
    (tmp_path / "named.conf").write_text(NAMED.format(folder=tmp_path, port=port))
    command = [program("named", "bind9"), "-g", "-4", "-n", 1, "-c", tmp_path / "named.conf"]
    with ExitStack() as running:
        running.enter_context(listening(command, log := tmp_path / "log", ("127.0.0.1", port)))
        eventually(lambda: "all zones loaded" in log.read_text())
        servers = {"DNS_PRIMARY": "127.0.0.1", "DNS_SECONDARY": "127.0.0.1", "DNS_PORT": str(port)}
        yield servers | {"DNS_ZONE": "example.test", "TSIG_FILE": str(key)}


def test_the_dns_example_on_bind(project, bind):
    run = run_example(project, "dns-updates", **bind)
    assert (run["outcome"], len(run["windows"])) == ("pass", 4), run["summary"]
    assert [test["result"] for test in project.json("selftest")] == ["proven"]
    project.env["DNS_ZONE"] = "refused.test"
    assert project.json("run")[0]["outcome"] == "fail"
