"""A row's time, however it is spelt, and never by a guess."""

import re
from datetime import datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from watcher.base.text import shown
from watcher.base.time import iso_moment
from watcher.kinds.log.evidence import Unreadable
from watcher.kinds.log.settings import LogProbe

_NUMERIC = re.compile(r"(?:[A-Za-z]{3,9},? )?(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})\b\.?,?(.*)")
_EPOCH = re.compile(r"(\d{10}|\d{9}(?!\d))(?:\d{3}){0,3}(?:\.\d+)?")
"""Twelve digits are not taken for milliseconds before 2001: they may be 202608011430."""
_ORNAMENT = re.compile(r"^'| @ | at |(?<=[+-]\d{4}) [A-Z]{3,5}( m=[+-][\d.]+)?$")
"""A spreadsheet's mark of text, Kibana's `@`, and what Go writes after an offset."""
_DOTTED_CLOCK = re.compile(r"^[ T]\d\d?\.\d\d(?:\.\d\d)?\b")
_PART_OF_A_MINUTE = re.compile(r"(?<![:\d])\d\d?(?::\d\d\.|,)\d\d?(?![\d:])")
_SERIAL = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?")
"""Days since 1899-12-30, which is what a spreadsheet saves for a cell without a date format."""


def with_date_and_time(text: str, row: dict[str, Any]) -> str:
    """Both halves, where they are in the fields `date` and `time`, as in a W3C log."""
    halves = {key.lower(): value for key, value in row.items() if len(key) == 4}
    date, clock = halves.get("date"), halves.get("time")
    if isinstance(date, str) and isinstance(clock, str) and date and ":" not in date:
        return f"{date} {clock}" if re.match(r"\d\d?:\d\d", clock) else text
    return text


class TimeParser:
    def __init__(self, probe: LogProbe) -> None:
        self._zone = ZoneInfo(probe.timezone)
        self._order, self._format = probe.date_order, probe.time_format

    def read(self, text: str) -> float | None:
        """Unix time, or None for what is no time. Raises Unreadable for what could be two."""
        if len(text) > 100:
            return None
        if not self._format and (epoch := _EPOCH.fullmatch(text)):
            return float(float(text) / 10 ** (len(text.partition(".")[0]) - len(epoch[1])))
        try:
            moment = self._moment(text)
            if not 1970 < moment.year < 3000:
                return None
            return (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).timestamp()
        except (ValueError, ArithmeticError, re.error):
            return None

    def _moment(self, text: str) -> datetime:
        if self._format:
            return datetime.strptime(text, self._format)  # noqa: DTZ007
        try:
            return iso_moment(text)
        except ValueError:
            text = " ".join(_ORNAMENT.sub(" ", text).split())
        if _SERIAL.fullmatch(text):
            seconds = round(float(text.replace(",", ".")) * 86400)
            return datetime(1899, 12, 30) + timedelta(seconds=seconds)  # noqa: DTZ001
        if numeric := _NUMERIC.fullmatch(text):
            if re.fullmatch(r"[+-]\d\d:?\d\d", numeric[5]):  # a zone, or a time of day
                raise ValueError(text)
            clock = _DOTTED_CLOCK.sub(lambda found: found[0].replace(".", ":"), numeric[5])
            text = self._date(numeric[1], numeric[3], numeric[4], text) + clock
            try:
                return iso_moment(text)
            except ValueError:
                return self._spelt(text)
        dated = re.sub(r"\d\d?:\d\d(:\d\d)?", "", text)
        if re.fullmatch(r"\d{14}", text) or (
            re.search(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", text)
            and len(re.findall(r"\d+", dated)) >= 2
        ):
            return self._spelt(text)
        raise ValueError(text)

    def _date(self, first: str, second: str, third: str, text: str) -> str:
        a, b, c = int(first), int(second), int(third)
        readings = {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}
        if len(first) == 4:
            orders = ["ymd"]
        elif self._order:
            orders = [self._order]
        else:
            orders = ["dmy", "mdy"] if len(third) == 4 else list(readings)
        dates: dict[str, str] = {}
        for order in orders:
            year, month, day = readings[order]
            year += 2000 if year < 100 else 0
            if 1 <= month <= 12 and 1 <= day <= 31:
                dates.setdefault(f"{year}-{month:02}-{day:02}", order)
        if len(dates) > 1:
            choices = " or ".join(f"`date_order: {o}` for {date}" for date, o in dates.items())
            raise Unreadable(f"the date {shown(text)} is ambiguous; add {choices}")
        if not dates:
            raise ValueError(text)
        return next(iter(dates))

    def _spelt(self, text: str) -> datetime:
        from dateutil import parser

        names: list[str] = []

        def zone(name: str | None, offset: int | None) -> int | tzinfo | None:
            if name and offset is None:
                names.append(name)
            return offset

        # dateutil reads GMT+2 as POSIX does, west of Greenwich, which no log means.
        tidy = re.sub(r"(?:GMT|UTC)(?=[+-]\d)| \(.*\)$", "", text.strip("[]"))
        tidy = re.sub(r"(?<=/\d{4}):", " ", tidy)
        moment = parser.parse(tidy, default=datetime(4, 1, 1), tzinfos=zone)  # noqa: DTZ001
        # dateutil takes the minutes of `14-30` for a zone, and drops those of `14,30`.
        if _PART_OF_A_MINUTE.search(tidy) or (moment.utcoffset() and ":" not in tidy):
            raise ValueError(text)
        if not names:
            return moment
        for fold in (0, 1):
            if (local := moment.replace(tzinfo=self._zone, fold=fold)).tzname() == names[0]:
                return local
        advice = "set `timezone` to a place that uses it"
        raise Unreadable(f"the zone in {shown(text)} is ambiguous; {advice}")
