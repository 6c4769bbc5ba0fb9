"""An application and the watcher that use one SQLite file as two users of the system.

Each is a process of its own. Only root can change its user, so for anyone else both stay the same
user, and the watcher's process is merely told that it has another id.
"""

import multiprocessing
import os
import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from importlib import import_module

from watcher.transports.failures import Stopped
from watcher.transports.servers.line import Line
from watcher.transports.servers.sql.sqlite import Sqlite
from watcher.transports.servers.sql.statement import Statement

APPLICATION, WATCHER = 60001, 60002
_left_open = []


def _become(user):
    import_module("encodings.utf_8_sig")  # The new user may be unable to read Python's files.
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    elif user == WATCHER:
        os.geteuid = lambda: user


@contextmanager
def process_of(user):
    """Yield a function that calls one of this module's functions as that user."""
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, _become, (user,)) as process:
        yield lambda function, *arguments: process.submit(function, *arguments).result()


def run_script(file, script):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.executescript(script)


def keep_open(file):
    _left_open.append(connection := sqlite3.connect(file))
    connection.execute("select * from articles").fetchall()


def send_as_watcher(file, sql):
    """Return the reason of the failure, if there is one, and the reply or the message."""
    line = Line(str(file), timeout=30, max_body=10_000)
    with line.held:
        try:
            reply = Sqlite(line, Statement(sql), ()).run(f"sqlite:///{file}", None, {}, 10)
        except Stopped as stop:
            return stop.failure.reason, stop.failure.message
    return reply.reason, reply.text
