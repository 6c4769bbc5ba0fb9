"""Starts the watcher's command again and again, with the time for its imports paid only once."""

import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

_HEAVY = ("watcher.cli.serve", "sqlalchemy.dialects.sqlite", "watcher.store.postgres")


@contextmanager
def forking(project):
    """Gives `life(*arguments, log)`: a block that ends with kill -9, which must find it alive."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-P", __file__], cwd=project.folder, **pipes) as parent:

        @contextmanager
        def life(*arguments, log):
            log.touch()
            print(json.dumps([str(log), *arguments]), file=parent.stdin)
            pid = int(parent.stdout.readline())
            try:
                yield
            finally:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                print(file=parent.stdin)
                status = int(parent.stdout.readline())
            assert status == -signal.SIGKILL, log.read_text()

        yield life


def _fork_on_request():
    for name in _HEAVY:
        importlib.import_module(name)
    importlib.import_module("apprise").Apprise().add("json://127.0.0.1/")  # loads its plugins
    while line := sys.stdin.readline():
        log, *sys.argv[1:] = json.loads(line)
        if not (pid := os.fork()):
            output = os.open(log, os.O_WRONLY | os.O_APPEND)
            os.dup2(output, 1)
            os.dup2(output, 2)
            runpy.run_module("watcher", run_name="__main__")
            return
        print(pid, flush=True)
        sys.stdin.readline()  # until it is reaped, its id cannot become another's
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


if __name__ == "__main__":
    _fork_on_request()
