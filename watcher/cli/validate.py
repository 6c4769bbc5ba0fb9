"""`validate` and `schema`."""

import json
import time
from itertools import islice
from pathlib import Path

from watcher.base.text import counted
from watcher.base.time import clock_time, spoken, timestamp
from watcher.cli.inputs import load_config
from watcher.cli.output import emit, say, table
from watcher.config.schema import json_schema
from watcher.kinds.table import KINDS
from watcher.settings.probe import Probe


def validate(path: Path, as_json: bool) -> None:
    config, now = load_config(path), time.time()
    rows, paying = [], []
    for probe in config.probes.values():
        # A job on `every` has no slots ahead of its last signal.
        unknown = (
            "paused"
            if probe.paused
            else "from its last signal" * bool(probe.listens and probe.every)
        )
        slots = [] if unknown else list(islice(probe.schedule.after(now), 3))
        paying_for = KINDS[probe.kind].paid_requests_a_day
        wanted, budget = (0, None) if probe.paused else paying_for(probe, now)
        paid = min(wanted, budget or wanted)
        if as_json:
            record = {"probe": probe.name, "kind": probe.kind, "paused": probe.paused}
            timing = {"next_slots": list(map(timestamp, slots))}
            emit(
                record
                | timing
                | {"worst_case_seconds": config.worst_case(probe), "paid_requests_per_day": paid}
            )
            continue
        rows.append(
            [probe.name, probe.kind, _schedule(probe), unknown or ", ".join(map(clock_time, slots))]
        )
        if wanted:
            short = f"; its schedule could need {wanted:,}, and would then fail" * (paid < wanted)
            paying.append(
                (paid, [probe.name, f"{paid:,}", f"{budget:,}{short}" if budget else "none"])
            )
    if as_json:
        return
    table(["probe", "kind", "schedule", "next slots"], rows)
    if paying:
        say()
        table(["probe", "paid requests a day", "budget"], [row for _, row in paying])
        total = sum(paid for paid, _ in paying)
        say(f"At most {total:,} paid requests a day on schedule, with every sample and retry.")
    say(f"{path} is valid: {counted(len(rows), 'probe')}.")


def _schedule(probe: Probe) -> str:
    return f"every {spoken(probe.every)}" if probe.every else f"{probe.cron} ({probe.timezone})"


def schema() -> None:
    print(json.dumps(json_schema(), indent=2))
