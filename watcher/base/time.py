"""Durations, sizes and times as people write and read them."""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo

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
_CALENDAR_LENGTH = re.compile(r"(\d{1,4}) *(?:(mo|months?)|y|yrs?|years?)")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_LENGTHS_AHEAD = {"today": "0d", "tomorrow": "1d", "next week": "1w", "next month": "1 month"}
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


def shifted(moment: float, length: str, direction: int) -> float:
    """Move a moment forwards (1) or backwards (-1) by a length such as `2w` or `3 months`.

    Months and years follow the calendar, so a month before 31 March is the end of February.
    """
    length = re.sub(r"(?i)^(an?|one) ", "1 ", length.strip())
    if not (found := _CALENDAR_LENGTH.fullmatch(length.lower())):
        return moment + direction * parse_duration(length)
    if (months := int(found[1]) * (1 if found[2] else 12)) > 120:
        raise ValueError(f"{length!r} is longer than the limit of 10 years; use a shorter duration")
    start = datetime.fromtimestamp(moment, UTC)
    year, month = divmod(start.year * 12 + start.month - 1 + direction * months, 12)
    day = min(start.day, monthrange(year, month + 1)[1])
    return start.replace(year=year, month=month + 1, day=day).timestamp()


def day_of(moment: float) -> date:
    """Return the date of a moment in UTC."""
    return datetime.fromtimestamp(moment, UTC).date()


def parse_day(text: str, now: float) -> date:
    """Read a deadline such as `2027-01-15`, `15 Jan 2027`, `friday`, `next week` or `2w`.

    The name of a weekday means the first such day after today.
    """
    words, today = " ".join(text.lower().replace(",", " ").split()), day_of(now)
    for number, name in enumerate(_WEEKDAYS):
        coming = today + timedelta((number - today.weekday() - 1) % 7 + 1)
        if words in (name, name[:3]):
            return coming
        if words in (f"next {name}", f"next {name[:3]}"):
            choices = f"{coming} or {coming + timedelta(7)}"
            raise ValueError(f"{text!r} could mean {choices}; write the date that you mean")
    if re.fullmatch(r"\d\d?[./-]\d\d?([./-](\d\d|\d{4})?)?", words):
        raise ValueError(f"{text!r} is ambiguous; write the year, month and day, like {today}")
    for spelling in ("%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
        with suppress(ValueError):
            return datetime.strptime(words, spelling).replace(tzinfo=UTC).date()
    with suppress(ValueError):
        return day_of(parse_time(text))
    length = _LENGTHS_AHEAD.get(words, words.removeprefix("in "))
    # A bare number has no unit, and `3m` is as likely to mean months as minutes.
    if re.search(r"(d|days?|w|weeks?|mo|months?|y|years?)$", length):
        with suppress(ValueError):
            return day_of(shifted(now, length, 1))
    examples = f"{today + timedelta(7)}, friday, 'next week', 2w or '3 months'"
    raise ValueError(f"{text!r} is not a date; write it like {examples}")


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
