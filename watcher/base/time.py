"""Durations, sizes and times as people write and read them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

_UNIT_NAMES = {
    0.001: "ms millisecond milliseconds",
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86400: "d day days",
    604800: "w week weeks",
}
_SECONDS = {name: length for length, names in _UNIT_NAMES.items() for name in names.split()}
_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}
_BYTES |= {"kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40}
_NUMBER = r"([0-9]{1,15}(?:\.[0-9]{1,9})?)"
_PART = _NUMBER + rf" *({'|'.join(_SECONDS)})(?![a-z])(?:,? and |, )? *"
_PARTS = re.compile(f"(?:{_PART})+")
LONGEST = 3650 * 86400
_ISO = re.compile(
    r"\d{4}-?(?:\d\d-?\d\d|W\d\d(?:-?\d)?)"
    r"(?:(?:[Tt _]|[^\d+](?=\d\d:?\d\d:?\d\d))"
    r"\d\d(?!\s?-)(?::?\d\d(?::?\d\d(?:[.,:]\d+)?)?)?(?: ?(?:Z|[+-][\d:]+))?)?"
)


def parse_duration(value: object) -> float:
    """Seconds from `500ms`, `1h30m`, `2 hours` or a bare number."""
    text = str(value).strip().lower()
    if isinstance(value, float) and value >= 0:
        seconds = float(value)
    elif re.fullmatch(_NUMBER, text):
        seconds = float(text)
    elif _PARTS.fullmatch(text):
        seconds = sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_PART, text))
    else:
        raise ValueError(f"{value!r} is not a duration; write it like 500ms, 90s, 1h30m or 7d")
    if seconds > LONGEST:
        raise ValueError(f"{value!r} is longer than the limit of 3650d; use a shorter duration")
    return round(seconds, 9)


def parse_size(value: object) -> int:
    """Bytes from `10MB`, `512KiB` or a bare number."""
    match = re.fullmatch(_NUMBER + r" *([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in _BYTES:
        raise ValueError(f"{value!r} is not a size; write it like 500kB, 10MB or 2GB")
    return round(float(match[1]) * _BYTES[match[2]])


def spoken(seconds: float) -> str:
    """A duration for a message: `0.25 s`, `61.2 s`, `5 min`, `1 h 30 min`, `26 d`."""
    if seconds < 120:
        return f"{round(seconds, 3 if seconds < 1 else 1):g} s"
    rest = round(seconds)
    parts: list[str] = []
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        count, rest = divmod(rest, length)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return " ".join(filter(None, parts[:2]))


def iso_moment(text: str) -> datetime:
    """Parse ISO 8601 strictly: Python reads `14.30` as 14:00:00.30, and `14-30` as a zone."""
    if not _ISO.fullmatch(text):
        raise ValueError(text)
    return datetime.fromisoformat(text)


def parse_time(text: str, zone: tzinfo = UTC) -> float:
    """A date or a time in ISO 8601. `zone` is for one that names none."""
    with suppress(ValueError):
        moment = iso_moment(text.strip().upper().removesuffix(" UTC"))
        if 1970 < moment.year < 9000:
            return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    raise ValueError(f"{text!r} is not a time; write it like 2026-08-01 or 2026-08-01T14:00Z")


def named_days(text: str, now: float) -> tuple[float, float] | None:
    """The start and end, in UTC, of `today`, `yesterday`, this or last week or month, or `2026-11`.

    A week begins on Monday.
    """
    words = " ".join(text.lower().split())
    today = datetime.fromtimestamp(now // 86400 * 86400, UTC)
    monday, first = today - timedelta(today.weekday()), today.replace(day=1)
    start, days = {
        "today": (today, 1),
        "yesterday": (today - timedelta(1), 1),
        "this week": (monday, 7),
        "last week": (monday - timedelta(7), 7),
        "this month": (first, None),
        "last month": ((first - timedelta(1)).replace(day=1), None),
    }.get(words, (None, None))
    if month := re.fullmatch(r"(2[0-9]{3})-(0?[1-9]|1[0-2])", words):
        start = datetime(int(month[1]), int(month[2]), 1, tzinfo=UTC)
    if start is None:
        return None
    end = start + timedelta(days) if days else (start + timedelta(31)).replace(day=1)
    return start.timestamp(), end.timestamp()


def timestamp(epoch: float) -> str:
    """RFC 3339 in UTC, to the millisecond."""
    return datetime.fromtimestamp(epoch, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def clock_time(epoch: float) -> str:
    """RFC 3339 in UTC, to the second."""
    return datetime.fromtimestamp(epoch, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
