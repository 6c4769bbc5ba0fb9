"""A table of articles in each real database, and real Redis, on loopback."""

import getpass
import itertools
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import psycopg
import pymysql
import redis

from tests.support.programs import eventually, listening, program
from tests.support.servers import free_port

PASSWORD = "db-secret-word"
STRANGERS = [(1, "first"), (2, "second")]
_IDS = {"postgresql": "serial", "mysql": "int auto_increment", "sqlite": "integer"}
MARKED, BY_ID = {"title": "{{ marker }}"}, {"id": "{{ id }}"}
STEPS = {
    "create": {
        "sql": "insert into articles (title) values (:title) returning id",
        "params": MARKED,
        "capture": {"id": "$[0].id"},
    },
    "row": {"sql": "select title from articles where id = :id", "params": BY_ID},
    "delete": {"sql": "delete from articles where id = :id", "params": BY_ID},
    "find": {
        "sql": "select id, title from articles where title = :title",
        "params": MARKED,
        "capture": {"id": "$[0].id"},
    },
}
KEYS = {
    "create": {"redis": ["SET", "probe:{{ marker }}", "{{ marker }}"]},
    "key": {"redis": ["GET", "probe:{{ marker }}"]},
    "delete": {"redis": ["DEL", "probe:{{ marker }}"]},
}


@dataclass(frozen=True)
class Articles:
    url: str

    @property
    def sort(self):
        return self.url.partition(":")[0]

    def connect(self):
        at = urlsplit(self.url)
        if self.sort == "postgresql":
            return psycopg.connect(self.url, autocommit=True)
        if self.sort == "sqlite":
            return sqlite3.connect(at.path[1:], isolation_level=None)
        login = {"user": at.username, "password": at.password, "database": at.path[1:]}
        return pymysql.connect(host=at.hostname, port=at.port, autocommit=True, **login)

    def query(self, sql):
        with closing(self.connect()) as connection:
            (cursor := connection.cursor()).execute(sql)
            return list(cursor.fetchall()) if cursor.description else None

    def fill(self):
        self.query(f"create table articles (id {_IDS[self.sort]} primary key, title varchar(200))")
        self.query("insert into articles (title) values ('first'), ('second')")
        return self

    @property
    def rows(self):
        return self.query("select id, title from articles order by id")


class MariaDb:
    def __init__(self, port):
        self.port, self._numbers = port, itertools.count()

    def url(self, name=""):
        return f"mysql://watcher:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"test{next(self._numbers)}"
        Articles(self.url()).query(f"create database {name} character set utf8mb4")
        return self.url(name)


@contextmanager
def mariadb(folder, *options):
    port, start = free_port(), folder / "start.sql"
    usual = ["--no-defaults", f"--datadir={folder / 'data'}", f"--user={getpass.getuser()}"]
    usual += ["--innodb-log-file-size=8M", "--skip-name-resolve", f"--tmpdir={folder}"]
    installer = [program("mariadb-install-db", "mariadb-server"), *usual, "--skip-test-db"]
    subprocess.run(installer, check=True, capture_output=True)
    start.write_text(f"grant all on *.* to watcher identified by '{PASSWORD}' with grant option;")
    command = [program("mariadbd", "mariadb-server"), *usual, f"--init-file={start}", *options]
    command += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder / 'socket'}"]
    with listening(command, folder / "log", ("127.0.0.1", port)):
        yield MariaDb(port)


@dataclass(frozen=True)
class Keys:
    port: int
    client: redis.Redis

    @property
    def url(self):
        return f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"


@contextmanager
def redis_server(folder, *options, follows=None):
    """`follows` is the port of its primary."""
    port = free_port()
    command = [program("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", port]
    command += ["--save", "", "--dir", folder, "--requirepass", PASSWORD, *options]
    command += ["--repl-diskless-sync-delay", 0, "--dbfilename", f"{port}.rdb"]
    if follows:
        command += ["--replicaof", "127.0.0.1", follows, "--masterauth", PASSWORD]
    client = redis.Redis.from_url(Keys(port, None).url, decode_responses=True, protocol=2)
    with listening(command, folder / f"{port}.log", ("127.0.0.1", port)), client:
        if follows:
            eventually(lambda: client.info()["master_link_status"] == "up", 60)
        yield Keys(port, client)
