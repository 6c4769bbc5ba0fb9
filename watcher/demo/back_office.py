"""What goes on behind the practice site: two scheduled jobs, an agent, and a checker's files."""

import asyncio
import itertools
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx

from watcher.demo.mcp import UNKNOWN_TOOLS
from watcher.demo.site import Site

JOB_SECONDS, AGENT_SECONDS = 4.0, 1.0
BACKUP_TOKEN, REPORT_TOKEN = "practice-backup-ping", "practice-report-ping"
MAX_LOG_BYTES = 1_000_000
_LOANS = {"north": 12, "east": 9, "harbour": 21}
_SAMPLES = {"good.html": "<p>Book a seat.</p>\n", "bad.html": "<p>Click here for a seat.</p>\n"}


class Office:
    """The jobs and the agent. They keep files in `folder`/office, and ping `watcher_url`."""

    def __init__(self, site: Site, folder: Path, watcher_url: str) -> None:
        self._site, self._faults = site, site.faults
        self._folder, self._watcher_url = folder / "office", watcher_url.rstrip("/")
        self._log = self._folder / "tool-calls.jsonl"
        self._unknown_tools = itertools.cycle(UNKNOWN_TOOLS)
        self._folder.mkdir(parents=True)
        self._log.touch()
        for name, text in _SAMPLES.items():
            (self._folder / name).write_text(text)
        self._deploy_checker()
        self._faults.when_switched_on("blind-checker", self._deploy_checker)
        self._faults.when_switched_off("blind-checker", self._deploy_checker)

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(work()) for work in (self._repeat_jobs, self._repeat_agent)]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
                with suppress(asyncio.CancelledError):
                    await task

    async def run_jobs(self, http: httpx.AsyncClient) -> None:
        reports = {REPORT_TOKEN: json.dumps(self._report())}
        if "missed-job" not in self._faults:
            reports[BACKUP_TOKEN] = f"saved {len(self._site.articles.published())} articles"
        for token, text in reports.items():
            with suppress(httpx.TransportError):  # a job does not fail for want of a watcher
                await http.post(f"{self._watcher_url}/ping/{token}", content=text)

    def run_agent(self) -> None:
        mistaken = "unknown-tool-calls" in self._faults
        tool = next(self._unknown_tools) if mistaken else "list_articles"
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        row = {"time": now, "tool": tool, "outcome": self._site.mcp.call_as_agent(tool)}
        with self._log.open("a") as log:
            print(json.dumps(row), file=log)
            full = log.tell() > MAX_LOG_BYTES
        if full:
            self._log.replace(self._log.with_suffix(".old"))
            self._log.touch()

    async def _repeat_jobs(self) -> None:
        async with httpx.AsyncClient(trust_env=False, timeout=JOB_SECONDS) as http:
            while True:
                await asyncio.gather(self.run_jobs(http), asyncio.sleep(JOB_SECONDS))

    async def _repeat_agent(self) -> None:
        while True:
            self.run_agent()
            await asyncio.sleep(AGENT_SECONDS)

    def _report(self) -> dict[str, object]:
        branches = [*_LOANS, "east"] if "wrong-figure" in self._faults else [*_LOANS]
        return {"loans": _LOANS, "total": sum(_LOANS[branch] for branch in branches)}

    def _deploy_checker(self) -> None:
        script = Path(__file__).with_name("glossary.py").read_text()
        if "blind-checker" in self._faults:
            # Meant to ignore case; but each term has a capital, and the page no longer does.
            script = script.replace("term in page]", "term in page.lower()]")
        draft = self._folder / "glossary.new"
        draft.write_text(script)
        draft.replace(self._folder / "glossary.py")
