"""A thousand cycles that poll stale reads at once, against a target that knows each true window."""

import asyncio
import random
import threading
import time
from contextlib import contextmanager, suppress

from tests.support.cms import cycle
from tests.support.programs import eventually
from tests.support.project import Project
from tests.support.servers import free_port
from tools.benchmarks.rig import report

CYCLES = 1000


class Lingering:
    """It serves each object for a time of its own after acknowledging the delete."""

    def __init__(self):
        chance = random.Random(1)
        self.windows = {f"p{n}": chance.uniform(30, 60) for n in range(CYCLES)}
        self.deleted_at = {}

    async def answer(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            method, path, _ = (await reader.readuntil(b"\r\n\r\n")).decode().split(" ", 2)
            name, now = path.split("/")[1], time.monotonic()
            if method == "DELETE":
                self.deleted_at[name] = now
            gone = now - self.deleted_at.get(name, now) > self.windows[name]
            status, body = (404, "") if gone else (200, path)
            writer.write(
                f"HTTP/1.1 {status} -\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
            )
            await reader.read()
        writer.close()

    @contextmanager
    def serving(self):
        loop, port = asyncio.new_event_loop(), free_port()
        starting = asyncio.start_server(self.answer, "127.0.0.1", port, backlog=1024)
        server, thread = (
            loop.run_until_complete(starting),
            threading.Thread(target=loop.run_forever),
        )
        thread.start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            loop.call_soon_threadsafe(server.close)
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()


def windows(folder, seconds):
    project, target, url = Project(folder), Lingering(), "/{{ probe }}/{{ marker }}"
    probe = cycle(name="{{ probe }}", matrix={"probe": list(target.windows)}, every="300d")
    probe["stale"] = {"poll": "5s", "watch": "2m"}
    probe["order"] = ["create", "read", "read", "delete", "read"]
    probe["steps"] = {
        "create": {"method": "PUT", "url": url},
        "read": {"url": url},
        "delete": {"method": "DELETE", "url": url},
    }
    with target.serving() as base_url:
        project.write({"targets": {"cms": {"base_url": base_url}}, "probes": [probe]})
        with project.serve() as served:
            time.sleep(80)

            def all_runs():
                time.sleep(5)
                runs = served.http.get("/api/v1/runs", params={"limit": CYCLES}).json()
                return len(runs) == CYCLES and runs

            runs = eventually(all_runs, 120)
    ends = [at + target.windows[name] for name, at in target.deleted_at.items()]
    at_once = sum(at < min(ends) for at in target.deleted_at.values())
    within, widest = 0, 0.0
    for run in runs:
        (window,) = (each for each in run["windows"] if each["after"] == "delete")
        low, high = window["min_seconds"], window["max_seconds"]
        within += low <= target.windows[run["probe"]] <= high
        widest = max(widest, high - low)
    report("Cycles polling at once, every 5 s", f"{at_once:,}")
    report("True windows within their bounds", f"{within:,} of {len(runs):,}")
    report("Widest bounds", f"{widest:.2f} s")
