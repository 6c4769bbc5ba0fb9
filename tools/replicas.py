"""Cycles on a server of which one replica in eight keeps a deleted object: `make replicas`.

It prints how many runs see that replica, and how many of those hold its true window.
"""

import argparse
import math
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.support.cms import Cms, readme
from tests.support.project import Project
from tests.support.servers import Answer, serving


class Replicas(Cms):
    """Each read goes to a replica that is drawn by chance."""

    def __init__(self, window):
        super().__init__()
        self.chance, self.window, self.deleted = random.Random(1), window, {}

    def __call__(self, seen):
        if seen.method == "DELETE":
            self.deleted[seen.path] = self.things[seen.path[8:]], time.monotonic()
        elif seen.path in self.deleted and self.chance.randrange(8) == 0:
            thing, at = self.deleted[seen.path]
            if time.monotonic() - at < self.window:
                return Answer(200, thing)
        return super().__call__(seen)


def measure(runs, window, stale, concurrency):
    """The windows after delete. Only `copies` differs from the default settings."""
    with tempfile.TemporaryDirectory() as folder, serving(Replicas(window)) as server:
        probes = [readme(name=f"p{n}", stale=stale) for n in range(runs)]
        project = Project(Path(folder))
        project.write({"targets": {"cms": {"base_url": server.url}}, "probes": probes})
        result = project.cli("run", "--concurrency", concurrency, timeout=3600)
        done = project.json("runs", "--limit", runs)
        others = {reason for run in done for reason in run["reasons"]} - {"stale_read"}
        assert (len(done), others) == (runs, set()), result.stdout[-2000:] + result.stderr
    return [each for run in done for each in run["windows"] if each["after"] == "delete"]


def report(title, windows, truth):
    """The shares of runs that saw the replica, and of those that held its window."""
    saw = [each for each in windows if each["stale_reads"]]
    spans = [(each["min_seconds"], each["max_seconds"] or math.inf) for each in saw]
    held = sum(low <= truth <= high for low, high in spans)
    print(
        f"{title}: {len(saw):,} of {len(windows):,} runs saw it. The bounds held {truth:g} s in "
        f"{held} of those, and were open in {sum(high == math.inf for _, high in spans)}. "
        f"Medians: {median(high - low for low, high in spans):.1f} s wide, "
        f"{median(each['reads'] for each in saw):.0f} reads.",
        flush=True,
    )
    return len(saw) / len(windows), held / len(saw)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--window", type=float, default=60, help="seconds")
    parser.add_argument("--runs", type=int, default=200, help="with `copies`; 8 times so without")
    parser.add_argument("--concurrency", type=int, default=25)
    options = parser.parse_args()
    window, at_once = options.window, options.concurrency
    _, held = report("By default", measure(8 * options.runs, window, {}, at_once), window)
    saw, also = report("copies: 8", measure(options.runs, window, {"copies": 8}, at_once), window)
    return min(held, also) < 0.95 or saw < 0.99


if __name__ == "__main__":
    sys.exit(main())
