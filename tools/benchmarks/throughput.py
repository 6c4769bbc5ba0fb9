"""`watcher serve` beside blackbox_exporter: in the same seconds, against the same nginx."""

import re
import ssl
import subprocess
import time
from dataclasses import dataclass
from statistics import median

from tests.support.project import COMMAND, Project
from tools.benchmarks.rig import blackbox, cpu_seconds, megabytes, nginx, report, sums, write_probes

WARM_UP = 65
"""Each probe's first run keeps its evidence, which later ones do once an hour."""
_SCRAPES = 5


@dataclass(frozen=True)
class Reading:
    at: float
    metered_at: float
    cpu: float
    runs: float
    troubles: float
    lateness: dict[float, float]
    stalled: float
    peer_cpu: float
    peer_probes: int


def _read(served, peer, *, closing):
    """The scrape that counts the runs stays outside the seconds that are measured."""
    meters = lambda: (cpu_seconds(served.process.pid), cpu_seconds(peer.pid), peer.probes)  # noqa: E731
    at, before = time.monotonic(), meters()
    page = served.http.get("/metrics").text
    cpu, peer_cpu, peer_probes = before if closing else meters()
    metered_at = at if closing else time.monotonic()
    names = ("runs", "failures", "missed_runs", "stalled_seconds")
    runs, failed, missed, stalled = sums(page, *(f"watcher_{name}_total" for name in names))
    buckets = re.findall(r'scheduler_lateness_seconds_bucket\{le="(.+)"\} (.+)', page)
    lateness = {float(edge): float(count) for edge, count in buckets}
    return Reading(
        at, metered_at, cpu, runs, failed + missed, lateness, stalled, peer_cpu, peer_probes
    )


def _lateness(first, last):
    counts = {edge: count - first.lateness[edge] for edge, count in last.lateness.items()}
    total = max(counts.values())
    edge = min(edge for edge, count in counts.items() if count >= 0.99 * total)
    return f"up to {edge * 1000:g} ms ({counts[0.1] / total:.2%} within 100 ms)"


def compare(folder, name, seconds, probes=10_000, **how):
    """Returns the milliseconds of CPU for each run."""
    project = Project(folder)
    with nginx(folder) as target, blackbox(folder, target) as peer:
        write_probes(project, probes, target, **how)
        began = time.monotonic()
        with project.serve() as served:
            assert served.http.get("/readyz").status_code == 200
            report(f"{name}: from start to ready", f"{time.monotonic() - began:.1f} s")
            url = target.https if how.get("secure") else target.http
            time.sleep(WARM_UP - 5)
            served.http.get("/metrics")  # the first writes every line
            with peer.probing(url, 10_000 / 60, seconds + 60):
                time.sleep(5)
                first = _read(served, peer, closing=False)
                time.sleep(seconds)
                last = _read(served, peer, closing=True)
            runs = last.runs - first.runs
            metered = (last.metered_at - first.metered_at) / (last.at - first.at)
            ours = (last.cpu - first.cpu) / (runs * metered) * 1000
            theirs = (
                (last.peer_cpu - first.peer_cpu) / (last.peer_probes - first.peer_probes) * 1000
            )
            report(f"{name}: runs a minute", f"{runs / (last.at - first.at) * 60:,.0f}")
            report(f"{name}: failed or missed (peer's)", f"{last.troubles:g} ({peer.failures})")
            report(
                f"{name}: CPU for each run",
                f"{ours:.2f} ms, {ours / theirs:.2f} times blackbox_exporter's {theirs:.2f} ms",
            )
            report(f"{name}: lateness of starts, p99", _lateness(first, last))
            report(
                f"{name}: stalled", f"{(last.stalled - first.stalled) / seconds:.1%} of the time"
            )
            report(f"{name}: memory", f"{megabytes(served.process.pid):.0f} MB")
    return ours


def fresh(folder, seconds):
    for name in ("large", "small"):
        (folder / name).mkdir()
    large = compare(folder / "large", "New connections", seconds)
    small = compare(folder / "small", "1,000 probes every 6 s", seconds, probes=1000, every="6s")
    report("CPU for each run, 10,000 against 1,000 probes", f"{large / small:.2f} times")


def drift_cost(folder, seconds):
    for name, drift in (("With drift", True), ("Without drift", False)):
        (own := folder / str(drift)).mkdir()
        compare(own, name, seconds, drift=drift)


def reuse(folder, seconds):
    compare(folder, "reuse_connections", seconds, reuse=True)


def https(folder, seconds):
    report("HTTPS: library", ssl.OPENSSL_VERSION)
    compare(folder, "HTTPS", seconds, secure=True)


def endurance(folder, seconds):
    """Scraped every 15 s, and soon so full that it prunes as fast as it runs."""
    project = Project(folder)
    with nginx(folder) as target, blackbox(folder, target) as peer:
        write_probes(project, 10_000, target, size="60MB")
        with project.serve() as served:
            pid, sizes = served.process.pid, []
            time.sleep(WARM_UP)
            first = _read(served, peer, closing=False)
            for _ in range(int(seconds / 15)):
                time.sleep(15)
                served.http.get("/metrics").raise_for_status()
                sizes.append(megabytes(pid))
            last = _read(served, peer, closing=True)
            quarter = max(1, len(sizes) // 4)
            quarters = (median(sizes[n * quarter :][:quarter]) for n in range(4))
            report("Scraped: memory by quarter, MB", ", ".join(f"{size:.0f}" for size in quarters))
            all_in = (last.cpu - first.cpu) / (last.runs - first.runs) * 1000
            report("Scraped: CPU for each run, scrapes and pruning included", f"{all_in:.2f} ms")
            report("Scraped: peak memory", f"{megabytes(pid, 'VmHWM'):.0f} MB")
            report("Scraped: runs; failed or missed", f"{last.runs:,.0f}; {last.troubles:g}")
            report("Scraped: lateness of starts, p99", _lateness(first, last))
            report("CPU for a scrape", f"{_scrape_cost(served) * 1000:.0f} ms")


def _scrape_cost(served):
    """The CPU of the second in which a scrape falls, less that of a second without one."""

    def a_second(work):
        before, until = cpu_seconds(served.process.pid), time.monotonic() + 1
        work()
        time.sleep(max(0.0, until - time.monotonic()))
        return cpu_seconds(served.process.pid) - before

    costs = []
    for _ in range(_SCRAPES):
        time.sleep(13)
        idle = a_second(lambda: None)
        costs.append(a_second(lambda: served.http.get("/metrics")) - idle)
    return median(costs)


def start(folder, seconds):
    def timed():
        began = time.monotonic()
        subprocess.run([*COMMAND, "--help"], check=True, capture_output=True, cwd=folder)
        return time.monotonic() - began

    report("watcher --help", f"{median(timed() for _ in range(9)):.2f} s")
