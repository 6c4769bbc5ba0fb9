"""A run's requests in order of time, with polls that were alike folded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from watcher.model.evidence import Exchange, Purpose, Role, Visit, answer_in
from watcher.model.verdict import Window

_CACHE_HEADERS = (
    *("age", "etag", "expires", "last-modified"),
    *("vary", "via", "x-served-by", "x-varnish"),
)


@dataclass(frozen=True)
class TimelineEntry:
    """One row of a timeline: a request, a step that sent none, or folded polls."""

    visit: Visit
    began: float
    ended: float
    exchange: Exchange | None = None
    """None for a step that sent nothing, and for folded polls."""
    folded: int = 0
    stale: bool = False

    @property
    def notes(self) -> list[str]:
        purpose = self.exchange.purpose if self.exchange else Purpose.ANSWER
        words = [self.visit.role, purpose, *(["stale"] if self.stale else [])]
        return [word for word in words if word not in (Role.LISTED, Purpose.ANSWER)]

    @property
    def answer(self) -> str:
        return answer_in(self.exchange) if self.exchange else ""

    @property
    def has_marker(self) -> bool:
        marker, reply = self.visit.values.get("marker"), self.exchange and self.exchange.reply
        return bool(reply and isinstance(marker, str) and reply.mentions(marker))

    @property
    def cache_headers(self) -> list[tuple[str, str]]:
        reply = self.exchange and self.exchange.reply
        headers = reply.headers if reply else ()
        return [(k, v) for k, v in headers if "cache" in k or k in _CACHE_HEADERS]


def entries_of(
    visits: Sequence[Visit], windows: Sequence[Window], *, fold: bool
) -> list[TimelineEntry]:
    entries = []
    for group in _groups_of_like_visits(visits):
        if fold and group[0].role is Role.POLL and len(group) > 3:
            first, *middle, last = group
            began, ended = middle[0].began, middle[-1].ended
            entries.append(TimelineEntry(first, began, ended, folded=len(middle)))
            group = [first, last]
        for visit in group:
            sent = [TimelineEntry(visit, each.began, each.ended, each) for each in visit.exchanges]
            entries += sent or [TimelineEntry(visit, visit.at, visit.at)]
    marked = (replace(e, stale=any(w.was_stale(e.visit) for w in windows)) for e in entries)
    return sorted(marked, key=lambda entry: entry.began)


def _groups_of_like_visits(visits: Sequence[Visit]) -> Iterator[list[Visit]]:
    group: list[Visit] = []
    for visit in sorted(visits, key=lambda each: (each.step, each.address or "", each.at)):
        if group and not _are_alike(group[0], visit):
            yield group
            group = []
        group.append(visit)
    if group:
        yield group


def _are_alike(first: Visit, later: Visit) -> bool:
    """A list answers 200 whether stale or fresh, so what a reply shows counts too."""
    if _outline(first) != _outline(later):
        return False
    if later.alike or first.alike:
        return later.alike and later.showed is None
    return _marks_shown(first) == _marks_shown(later)


def _outline(visit: Visit) -> object:
    reply = visit.reply
    caches = reply and [v for k, v in reply.headers if "cache" in k and k != "cache-control"]
    answer = reply and (reply.status, reply.is_error)
    return visit.step, visit.address, visit.role, visit.failure, answer, caches


def _marks_shown(visit: Visit) -> list[bool]:
    values = (visit.values.get(name) for name in ("marker", "revision"))
    return [any(r.mentions(v) for r in visit.replies) for v in values if isinstance(v, str)]
