"""Runs `watcher run` on real nginx, and compares its windows with nginx's own access log."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.support.nginx import LONG, SHORT, nginx
from tests.support.project import Project

TOLERANCE = 0.1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ttl", type=int, default=60, help="seconds")
    parser.add_argument("--poll", default="1s")
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--short", action="store_true", help=f"use the order {', '.join(SHORT)}")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, nginx(Path(name, "n"), ttl=options.ttl) as server:
        order = SHORT if options.short else LONG
        project = Project(Path(name))
        project.write(server.config(order, poll=options.poll, watch=options.ttl + 60))
        result = project.cli(
            "run", "--repeat", options.repeat, timeout=options.repeat * (options.ttl + 90)
        )
        print(result.stdout, result.stderr, sep="")
        runs = sorted(project.json("runs", "--limit", options.repeat), key=lambda run: run["id"])
        reported = [
            (window["min_seconds"], window["max_seconds"])
            for run in runs
            for window in run["windows"]
            if (window["after"], window["reader"]) == ("delete", "read") and window["stale_reads"]
        ]
        logged, left = server.windows(), list(server.files.iterdir())
    print(f"of {len(runs)} cycles, stale: {len(reported)} reported, {len(logged)} in nginx's log")
    print(f"files left: {len(left)}")
    gaps = [
        abs(ours - theirs)
        for pair in zip(reported, logged, strict=True)
        for ours, theirs in zip(*pair, strict=True)
    ]
    if gaps:
        print("last window: {:.3f} to {:.3f} s".format(*reported[-1]), end="; ")
        print("in the log: {:.3f} to {:.3f} s".format(*logged[-1]))
        print(f"largest gap between a bound and the log: {max(gaps):.3f} s")
    return len(runs) != options.repeat or bool(left) or max(gaps, default=0) > TOLERANCE


if __name__ == "__main__":
    sys.exit(main())
