"""Heartbeats for scheduled jobs, each with a token in a file of its own."""

import os
import re
import secrets
import shlex
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from watcher.config.loaded import Config
from watcher.config.problems import explain
from watcher.config.variables import escaped
from watcher.discover.names import probe_name, unused
from watcher.discover.proposals import Findings, Proposal
from watcher.kinds.table import KINDS

TOKENS = "ping-tokens"
"""The folder, beside the config."""
_CURL = "curl -fsS -m 10 --retry 5 --retry-connrefused -o /dev/null"
_HOUR = 3600


@dataclass(frozen=True)
class Job:
    name: str
    place: str
    """Where it is written."""
    schedule: dict[str, Any]
    text: str
    """What is written there. It may hold secrets, so it never goes into a config."""
    instead: Callable[[str], str]
    """From the command that pings, less its last part, to what to write instead."""
    delay: float = 0.0
    """How long after a slot it may begin."""
    notes: tuple[str, ...] = ()


def own_zone() -> str:
    """That of this machine, which is the one that cron and systemd go by."""
    return str(Path("/etc/localtime").resolve()).partition("zoneinfo/")[2] or "UTC"


class Heartbeats:
    def __init__(self, config: Config, folder: Path, url: str, findings: Findings) -> None:
        """`folder` is where the config that is written will be, and `url` the watcher's."""
        self.changes: list[tuple[Job, str]] = []
        """Each job, with what to write instead."""
        self._config, self._folder, self._url, self._findings = config, folder, url, findings
        self._tokens: dict[Path, str] = {}

    def propose(self, jobs: Iterable[Job]) -> None:
        present, names = self._config, set[str]()
        taken = {*present.probes, *(each.name for each in present.shared.promises)}
        for job in jobs:
            names.add(name := unused(probe_name(job.name), names))
            try:
                probe = KINDS["heartbeat"].settings(name=name, kind="heartbeat", **job.schedule)
            except ValidationError as error:
                self._findings.skip(job.place, next(explain(error))[1])
                continue
            paths = re.findall(r"/ping/([\w.~-]+)(/[\w.~-]+)?", job.text)
            pinged = [present.by_ping_path.get(p) for one, two in paths for p in (one, one + two)]
            namesake = present.probes.get(name)
            if namesake and namesake.listens and namesake.schedule.key == probe.schedule.key:
                pinged.append(namesake)
            if watcher := next(filter(None, pinged), None):
                self._findings.skip(
                    f"{job.place} ({watcher.name})", "the config watches it already"
                )
                continue
            taken.add(name := unused(name, taken))
            slots = islice(probe.schedule.after(time.time()), 100)
            gap = min(later - earlier for earlier, later in pairwise(slots))
            self._add(job, name, max(300, min(_HOUR, gap)) + job.delay)

    def _add(self, job: Job, name: str, grace: float) -> None:
        minutes = -int(-grace // 60)
        probe = {"name": name, "kind": "heartbeat", **escaped(job.schedule)}
        probe["grace"] = f"{minutes}m" if minutes % 60 else f"{minutes // 60}h"
        probe["token"] = f"${{file:{TOKENS}/{name}}}"
        file = self._folder / TOKENS / name
        # A token that an earlier discovery wrote may be in the job's line by now.
        token = file.read_text().strip() if file.exists() else secrets.token_hex(16)
        self._tokens |= {} if file.exists() else {file: token}
        self.changes.append(
            (job, job.instead(f"{_CURL} {shlex.quote(f'{self._url}/ping/{token}')}"))
        )
        notes = (job.place, *job.notes)
        self._findings.proposals.append(
            Proposal(probe, f"{name} runs on time, and succeeds.", notes)
        )

    def write_tokens(self) -> None:
        for file, token in self._tokens.items():
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
            with open(file, "x", opener=partial(os.open, mode=0o600)) as stream:
                stream.write(f"{token}\n")
