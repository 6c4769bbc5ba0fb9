"""Two schedulers and one or two workers, with PostgreSQL and nginx on the same machine."""

import signal
import time
from contextlib import suppress
from pathlib import Path

from tests.support.fleet import Fleet
from tests.support.postgres import postgres
from tests.support.programs import eventually
from tests.support.project import Project
from tools.benchmarks.rig import cpu_seconds, nginx, report, write_probes

PROBES, PERIOD = 1600, 40


def _family_cpu(pid):
    seconds = cpu_seconds(pid, ended_children=True)
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
            seconds += cpu_seconds(child)
    return seconds


def _measure(folder, count, seconds):
    project, name = Project(folder), f"{count} worker{'s' * (count > 1)}"
    with (
        nginx(folder) as target,
        postgres() as server,
        Fleet(project, server.new_database()) as fleet,
    ):
        write_probes(project, PROBES, target, every=f"{PERIOD}s")
        workers = [fleet.worker(f"w{n}") for n in range(count)]
        schedulers = [fleet.scheduler().process for _ in range(2)]

        def counted(table):
            return fleet.query(f"SELECT count(*) FROM {table}")[0][0]

        def meters():
            ours = (sum(cpu_seconds(each.pid) for each in some) for some in (workers, schedulers))
            return time.monotonic(), counted("runs"), *ours, _family_cpu(server.process.pid)

        time.sleep(PERIOD + 5)
        first = meters()
        time.sleep(seconds)
        took, runs, *cpu = (after - before for before, after in zip(first, meters(), strict=True))
        parts = "workers {:.1f}, two schedulers {:.1f}, PostgreSQL {:.1f}"
        report(f"{name}: steady runs a second; missed", f"{runs / took:.1f}; {counted('misses')}")
        report(f"{name}: CPU for each run, ms", parts.format(*(1000 * each / runs for each in cpu)))

        # Flat out: the workers sleep while jobs pile up, and new ones keep coming as they catch up.
        for worker in workers:
            worker.send_signal(signal.SIGSTOP)
        time.sleep(PERIOD - 15)
        began, before = time.monotonic(), counted("runs")
        for worker in workers:
            worker.send_signal(signal.SIGCONT)
        eventually(lambda: time.sleep(0.5) or counted("claims") < 100, 120)
        rate = (counted("runs") - before) / (time.monotonic() - began)
        report(f"{name}: runs a second, flat out", f"{rate:.0f}")


def workers(folder, seconds):
    for count in (1, 2):
        (folder / str(count)).mkdir()
        _measure(folder / str(count), count, seconds)
