"""The job of a systemd timer."""

import math
import re
from functools import partial
from pathlib import Path
from typing import Any

from watcher.discover.jobs import Job
from watcher.discover.proposals import Unsuitable
from watcher.discover.sources import read_lines

_TRIGGERS = {"OnCalendar", "OnActiveSec", "OnBootSec", "OnStartupSec"}
_TRIGGERS |= {"OnUnitActiveSec", "OnUnitInactiveSec"}
_UNITS = {
    "us usec": 1e-6,
    "ms msec": 1e-3,
    " s sec second seconds": 1,
    "m min minute minutes": 60,
    "h hr hour hours": 3600,
    "d day days": 86400,
    "w week weeks": 7 * 86400,
    "M month months": 2629800,
    "y year years": 31557600,
}
_SECONDS = {name: seconds for names, seconds in _UNITS.items() for name in names.split(" ")}
_PART = r"\s*([0-9]{1,12}(?:\.[0-9]+)?)\s*([A-Za-z]*)"


def job_of(file: Path, zone: str) -> Job:
    """Raises Unsuitable."""
    if file.stem.endswith("@"):
        raise Unsuitable("it is a template; give one of its instances")
    settings = _settings([file, *sorted(Path(f"{file}.d").glob("*.conf"))], "Timer")
    periods = [_seconds(v) for key in _TRIGGERS if "Unit" in key for v in settings.get(key, [])]
    schedule: dict[str, Any]
    if lines := settings.get("OnCalendar"):
        schedule = {"on_calendar": lines if lines[1:] else lines[0], "timezone": zone}
    elif periods:
        schedule = {"every": _written(math.ceil(min(periods)))}
    elif settings:
        raise Unsuitable("it does not repeat, and so has no slots")
    else:
        raise Unsuitable("it has no [Timer] section")
    slack = (("RandomizedDelaySec", "0"), ("RandomizedOffsetSec", "0"), ("AccuracySec", "0"))
    delay = sum(_seconds(settings.get(key, [usual])[-1]) for key, usual in slack)
    unit = settings.get("Unit", [f"{file.stem}.service"])[-1]
    beside = [each for each in (file.with_name(Path(unit).name or "-"),) if each.is_file()]
    beside += sorted(file.parent.joinpath(f"{Path(unit).name}.d").glob("*.conf"))
    commands = "\n".join(v for values in _settings(beside, "Service").values() for v in values)
    instead = partial(_drop_in, unit)
    return Job(file.stem, str(file), schedule, file.name, instead, delay, commands=commands)


def _settings(files: list[Path], wanted: str) -> dict[str, list[str]]:
    """Each key's values. An empty one undoes those before it, and for a trigger all triggers."""
    found: dict[str, list[str]] = {}
    for file in files:
        lines = (line.strip() for line in read_lines(file))
        whole = "\n".join(line for line in lines if not line.startswith(("#", ";")))
        section = ""
        for line in whole.replace("\\\n", " ").split("\n"):
            key, equals, value = (part.strip() for part in line.partition("="))
            if line.startswith("["):
                section = line.strip("[]")
            elif section == wanted and value:
                found.setdefault(key, []).append(value)
            elif section == wanted and equals:
                undone = _TRIGGERS if key in _TRIGGERS else {key}
                found = {name: values for name, values in found.items() if name not in undone}
    return found


def _seconds(span: str) -> float:
    parts = re.findall(_PART, span)
    if not parts or re.sub(_PART, "", span) or any(unit not in _SECONDS for _, unit in parts):
        raise Unsuitable(f"{span!r} is no span of time")
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def _written(seconds: int) -> str:
    units = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
    return next(f"{seconds // size}{unit}" for unit, size in units if not seconds % size)


def _drop_in(unit: str, ping: str) -> str:
    """`-` lets the service succeed though the ping fails, and `+` takes it out of a sandbox."""
    result = 'test "$SERVICE_RESULT" = success; ' + ping + "/$?"
    quoted = result.replace("\\", "\\\\").replace("'", "\\'").replace("$", "$$").replace("%", "%%")
    return f"# systemctl edit {unit}\n[Service]\nExecStopPost=-+/bin/sh -c '{quoted}'"
