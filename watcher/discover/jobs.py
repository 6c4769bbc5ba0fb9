"""Heartbeats for scheduled jobs, each with a token in a file of its own."""

import math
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
from watcher.discover.proposals import WATCHED, Findings, Proposal, Unsuitable
from watcher.kinds.table import KINDS
from watcher.settings.probe import Probe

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
    """What tells it from other jobs. It may hold secrets, so it never goes into a config."""
    instead: Callable[[str], str]
    """From the command that pings, less its last part, to what to write instead."""
    delay: float = 0.0
    """How long after a slot it may begin."""
    notes: tuple[str, ...] = ()
    commands: str = ""
    """What else it runs, which may be a ping."""


def own_zone() -> str:
    """That of this machine, which is the one that cron and systemd go by."""
    return str(Path("/etc/localtime").resolve()).partition("zoneinfo/")[2] or "UTC"


class Heartbeats:
    def __init__(self, config: Config, folder: Path, url: str, findings: Findings) -> None:
        """`folder` is where the config that is written will be, and `url` the watcher's."""
        self.changes: list[tuple[Job, str]] = []
        """Each job, with what to write instead."""
        self._config, self._url, self._findings = config, url, findings
        self._folder = folder / TOKENS
        self._files: dict[Path, str] = {}
        # Beside each token is the job that it is for, whose line may hold that token by now.
        self._earlier = {file.read_text(): file.stem for file in self._folder.glob("*.job")}
        self._taken = {*config.probes, *(each.name for each in config.shared.promises)}
        self._on_disk = {file.name for file in self._folder.glob("*")}

    def propose(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            name = self._earlier.pop(job.text, None)
            try:
                schedule = _heartbeat(job.schedule).schedule
                slots = islice(schedule.after(time.time()), 100)
                gap = min(later - earlier for earlier, later in pairwise(slots))
                minutes = math.ceil((max(300, min(_HOUR, gap)) + job.delay) / 60)
                grace = f"{minutes}m" if minutes % 60 else f"{minutes // 60}h"
                _heartbeat({"grace": grace})
            except Unsuitable as reason:
                self._findings.skip(job.place, reason)
                continue
            if watcher := self._watcher_of(job, name, schedule.key):
                self._findings.skip(f"{job.place} ({watcher})", WATCHED)
            else:
                self._add(job, name, grace)

    def _watcher_of(self, job: Job, earlier_name: str | None, schedule: str) -> str | None:
        present, name = self._config, probe_name(job.name)
        for one, two in re.findall(r"/ping/([\w.~-]+)(/[\w.~-]+)?", f"{job.text} {job.commands}"):
            if pinged := present.by_ping_path.get(one) or present.by_ping_path.get(one + two):
                return pinged.name
        if earlier_name in present.probes:
            return earlier_name
        namesake, by_hand = present.probes.get(name), not (self._folder / name).exists()
        is_alike = namesake and namesake.listens and namesake.schedule.key == schedule
        return name if is_alike and by_hand else None

    def _add(self, job: Job, name: str | None, grace: str) -> None:
        if name and name not in self._taken:
            token = (self._folder / name).read_text().strip()
        else:
            used = self._taken | self._on_disk
            name, token = unused(probe_name(job.name), used), secrets.token_hex(16)
            self._files |= {self._folder / name: token, self._folder / f"{name}.job": job.text}
        self._taken.add(name)
        probe = {"name": name, "kind": "heartbeat", **escaped(job.schedule), "grace": grace}
        probe["token"] = f"${{file:{TOKENS}/{name}}}"
        address = shlex.quote(f"{self._url}/ping/{token}")
        self.changes.append((job, job.instead(f"{_CURL} {address}")))
        promise = f"{name} runs on time, and succeeds."
        self._findings.proposals.append(Proposal(probe, promise, (job.place, *job.notes)))

    def write_tokens(self) -> None:
        for file, content in self._files.items():
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            with open(file, "x", opener=partial(os.open, mode=0o600)) as stream:
                stream.write(content)


def _heartbeat(keys: dict[str, Any]) -> Probe:
    try:
        probe: Probe = KINDS["heartbeat"].settings(name="job", kind="heartbeat", **keys)
    except ValidationError as error:
        place, why = next(explain(error))
        raise Unsuitable(f"{''.join(map(str, place[:1]))}: {why}") from None
    return probe
