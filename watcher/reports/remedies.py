"""What to change so that a probe pages within a promised time."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping

from watcher.config.loaded import Config
from watcher.monitoring.detection_time import total
from watcher.settings.probe import Probe

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_ROUND = "5s 10s 15s 20s 30s 45s 1m 2m 3m 5m 10m 15m 20m 30m 45m 1h 2h 3h 6h 12h 1d 2d 7d"
_DURATIONS = {each: float(int(each[:-1]) * _SECONDS[each[-1]]) for each in _ROUND.split()}
_SHORT_TIMEOUTS = ("10s", "5s")
"""Less than these would trade a late page for false ones."""


def speed_up(config: Config, probe: Probe, within: float) -> str:
    """Settings whose worst case has been worked out to fit, and else the promise that would."""
    needed = total(config.bound(probe))
    unit = next((unit for unit, length in _SECONDS.items() if needed <= 120 * length), "d")
    relax = f"raise the promise's `detect_within` to {-(-needed // _SECONDS[unit]):.0f}{unit}"
    for first in _first_steps(probe):
        for key in _keys(probe):
            if (found := _fitting(config, probe, within, first, key)) is not None:
                keys = " and ".join(f"`{name}: {value}`" for name, value in found.items())
                instead = " in place of `cron`" if probe.cron and "every" in found else ""
                return f"set {keys}{instead} on {probe.name}, or {relax}"
    if config.shared.alert_path >= within:
        return f"{relax}: `alert_path` alone takes all the time that is promised"
    return relax


def _first_steps(probe: Probe) -> Iterator[dict[str, str]]:
    """What is changed beside one key, the least first."""
    sooner = {"alert_after": "1"} if probe.alerting.failures > 1 else {}
    yield {}
    if sooner:
        yield sooner
    if not probe.listens:
        shorter = (each for each in _SHORT_TIMEOUTS if _DURATIONS[each] < probe.timeout)
        yield from (sooner | {"timeout": each} for each in shorter)


def _keys(probe: Probe) -> list[str]:
    """A job's schedule is not the watcher's to change."""
    allowances = [key for key, seconds, _ in probe.allowances() if seconds]
    return allowances if probe.listens else ["every", *allowances]


def _fitting(
    config: Config, probe: Probe, within: float, first: dict[str, str], key: str
) -> dict[str, str] | None:
    """`first`, and if that is not enough the longest round value of `key` that fits."""

    def is_too_slow(changes: Mapping[str, str]) -> bool:
        changed = _changed(probe, changes)
        trial = Config({probe.name: changed}, config.targets, config.shared, config.redactor)
        return total(trial.bound(changed)) > within

    if not is_too_slow(first):
        return first
    values = list(_DURATIONS)
    if not (count := bisect_left(values, True, key=lambda v: is_too_slow(first | {key: v}))):
        return None
    return {key: values[count - 1]} | first


def _changed(probe: Probe, changes: Mapping[str, str]) -> Probe:
    """Built anew, since a copy would keep what the probe has worked out from its settings."""
    values = {key: getattr(probe, key) for key in type(probe).model_fields}
    values |= {key: _DURATIONS.get(text) or int(text) for key, text in changes.items()}
    if "every" in changes:
        values["cron"] = None
    return type(probe).model_construct(probe.model_fields_set, **values)
