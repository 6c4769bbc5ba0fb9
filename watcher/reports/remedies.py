"""What to change so that the probes of a promise alert within the promised time."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from watcher.config.loaded import Config
from watcher.monitoring.detection_time import total
from watcher.settings.probe import Probe

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_ROUND = "5s 10s 15s 20s 30s 45s 1m 2m 3m 5m 10m 15m 20m 30m 45m 1h 2h 3h 6h 12h 1d 2d 7d"
_DURATIONS = {each: float(int(each[:-1]) * _SECONDS[each[-1]]) for each in _ROUND.split()}
_SHORT_TIMEOUTS = ("10s", "5s")
"""Less than these would trade a late page for false ones."""
_MOST_SETTINGS = 10
"""Settings are worked out for up to this many different sorts of slow probe in one promise."""
_MOST_NAMED = 20


def speed_up(config: Config, probes: Sequence[Probe], within: float) -> str | None:
    """Say how all these probes can alert in time, or return None if they already do.

    Settings are offered only if some have been worked out to fit for every slow probe. The
    alternative is a promise that the slowest of them would keep.
    """
    if not (slow := [probe for probe in probes if total(config.bound(probe)) > within]):
        return None
    needed = max(total(config.bound(probe)) for probe in slow)
    unit = next((unit for unit, length in _SECONDS.items() if needed <= 120 * length), "d")
    relax = f"raise the promise's `detect_within` to {-(-needed // _SECONDS[unit]):.0f}{unit}"
    if config.shared.alert_path >= within:
        return f"{relax}: `alert_path` alone takes all the time that is promised"
    alike = defaultdict(list)
    for probe in slow:
        alike[config.bound(probe), probe.timeout, bool(probe.cron), probe.kind].append(probe)
    if len(alike) > _MOST_SETTINGS:
        return f"{relax}, or speed up all {len(slow):,} probes that are too slow"
    names_by_settings: dict[str, list[str]] = defaultdict(list)
    for group in alike.values():
        if (settings := _settings_for(config, group[0], within)) is None:
            return relax
        names_by_settings[settings] += [probe.name for probe in group]
    changes = [f"{settings} on {listed(names)}" for settings, names in names_by_settings.items()]
    return f"set {', and '.join(changes)}, or {relax}"


def listed(parts: Sequence[str], separator: str = ", ") -> str:
    """Join the parts of a remedy. If they are too many, say where to find the others."""
    more = len(parts) - _MOST_NAMED
    rest = f" and likewise for {more:,} more, which `watcher coverage --json` lists"
    return separator.join(parts[:_MOST_NAMED]) + (rest if more > 0 else "")


def _settings_for(config: Config, probe: Probe, within: float) -> str | None:
    for first in _first_steps(probe):
        for key in _keys(probe):
            if (found := _fitting(config, probe, within, first, key)) is not None:
                keys = " and ".join(f"`{name}: {value}`" for name, value in found.items())
                return keys + (" in place of `cron`" if probe.cron and "every" in found else "")
    return None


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
