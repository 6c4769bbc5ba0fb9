"""The `watcher` command in a process of its own, forked from one that has done the slow imports.

Hundreds of tests start it, and importing would take each of them two seconds.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
from importlib import import_module

_FORKING = multiprocessing.get_context("forkserver")
_FORKING.set_forkserver_preload(["__main__", "tests.support.preloaded"])


def _main(arguments, cwd, env, out, errors):
    # The server ignores an ImportError in its preloading. Here it fails the test.
    import_module("tests.support.preloaded")
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in ((1, out), (2, errors)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), number)
    from watcher.cli.main import main

    sys.argv = ["watcher", *arguments]
    main()


class Forked:
    """What the tests use of `subprocess.Popen`."""

    def __init__(self, arguments, out, errors, *, cwd, env):
        for path in (out, errors):
            path.touch()
        self.args = list(map(str, arguments))
        self._process = _FORKING.Process(target=_main, args=(self.args, cwd, env, out, errors))
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
