"""The time of `watcher run` on logs of growing size.

python tools/benchmarks/log_rows.py [ROWS...]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONFIG = """
probes:
  - name: calls
    kind: log
    every: 1h
    timeout: 5m
    file: calls.*
    from: start
    time_field: time
    id_field: id
    tool_field: tool
    tools_from: [search]
    forbid: {$.status: 500}
"""


def write(path, rows):
    with path.open("w") as stream:
        if path.suffix == ".csv":
            stream.write("id,time,tool,status,note\n")
        for n in range(rows):
            row = {
                "id": f"call-{n}",
                "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_750_000_000 + n)),
                "tool": "search" if n % 100 else f"ghost_{n // 100 % 34}",
                "status": 200,
                "note": "plain" if n % 10 else '"one, two"',
            }
            line = ",".join(map(str, row.values())) if path.suffix == ".csv" else json.dumps(row)
            stream.write(line + "\n")


def measure(suffix, rows):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "watcher.yaml").write_text(CONFIG)
        write(Path(folder, f"calls.{suffix}"), rows)
        command = [sys.executable, "-m", "watcher", "run", "--json"]
        command += ["-c", "watcher.yaml", "--db", "watcher.db"]
        began = time.monotonic()
        record = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE).stdout)
        took = time.monotonic() - began
    assert (record["rows"], record["unknown_tool_calls"]) == (rows, -(-rows // 100)), record
    print(f"| {suffix} | {rows:,} | {took:.1f} s |", flush=True)


if __name__ == "__main__":
    print("| Format | Rows | Elapsed |\n|---|---|---|")
    for suffix in ("csv", "jsonl"):
        for rows in map(int, sys.argv[1:] or (1, 100_000, 1_000_000)):
            measure(suffix, rows)
