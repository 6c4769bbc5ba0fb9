"""`validate` and `schema`."""

import json
import time
from itertools import islice
from pathlib import Path

from watcher.cli.inputs import load_config
from watcher.cli.output import emit, say, table
from watcher.config.schema import json_schema
from watcher.core.durations import clock_time, spoken, timestamp
from watcher.core.probes import Probe


def validate(path: Path, as_json: bool) -> None:
    config, now = load_config(path), time.time()
    rows = []
    for probe in config.probes.values():
        slots = [] if probe.paused else list(islice(probe.schedule.after(now), 3))
        if as_json:
            record = {"probe": probe.name, "kind": probe.kind, "paused": probe.paused}
            timing = {"next_slots": list(map(timestamp, slots))}
            emit(record | timing | {"worst_case_seconds": config.worst_case(probe)})
        else:
            upcoming = ", ".join(map(clock_time, slots)) or "paused"
            rows.append([probe.name, probe.kind, _schedule(probe), upcoming])
    if not as_json:
        table(["probe", "kind", "schedule", "next slots"], rows)
        say(f"{path} is valid: {len(rows)} probe{'s' * (len(rows) != 1)}.")


def _schedule(probe: Probe) -> str:
    return f"every {spoken(probe.every)}" if probe.every else f"{probe.cron} ({probe.timezone})"


def schema() -> None:
    print(json.dumps(json_schema(), indent=2))
