"""A run's requests in order of time, with what the caches said."""

from itertools import groupby

from watcher.cli.output import Cell, say, styled, table
from watcher.core.evidence import (
    Evidence,
    Exchange,
    Purpose,
    Reply,
    Request,
    Role,
    Visit,
    answer_in,
)
from watcher.core.verdict import clip

_CACHE_HEADERS = (
    "age",
    "etag",
    "expires",
    "last-modified",
    "vary",
    "via",
    "x-served-by",
    "x-varnish",
)


def say_timeline(evidence: Evidence, full: bool) -> None:
    rows: list[tuple[float, list[Cell]]] = []
    by_step = sorted(evidence.visits, key=lambda visit: (visit.step, visit.at))
    for _, group in groupby(by_step, _likeness):
        visits = list(group)
        if not full and visits[0].role is Role.POLL and len(visits) > 3:
            skipped = styled(f"… {len(visits) - 2} more polls with the same answer", "dim")
            rows.append((visits[1].at, ["", visits[0].step, skipped, "", "", ""]))
            visits = [visits[0], visits[-1]]
        for visit in visits:
            rows += [(exchange.began, _row(visit, exchange)) for exchange in visit.exchanges]
            if visit.failure and not visit.exchanges:
                rows.append((visit.at, [f"{visit.at:.3f}", visit.step, "not sent", "", "", ""]))
    if not rows:
        say("No request was sent.")
        return
    rows.sort(key=lambda row: row[0])
    table(["at (s)", "step", "request", "reply", "took", "cache headers"], [row for _, row in rows])
    if full:
        for visit in evidence.visits:
            for exchange in visit.exchanges:
                _say_in_full(exchange)


def _likeness(visit: Visit) -> object:
    reply = visit.reply
    statuses = reply and [v for k, v in reply.headers if "cache" in k and k != "cache-control"]
    return visit.step, visit.role, visit.failure, reply and reply.status, statuses


def _row(visit: Visit, exchange: Exchange) -> list[Cell]:
    notes = [visit.role] if visit.role is not Role.LISTED else []
    purposes = [exchange.purpose] if exchange.purpose is not Purpose.ANSWER else []
    step = " ".join([visit.step, *(f"({word})" for word in (*notes, *purposes))]).strip()
    reply, failure = exchange.reply, exchange.failure
    answer = f"{answer_in(exchange)} {failure.reason if failure else ''}".strip()
    cache = [
        f"{k}: {clip(v, 60)}" for k, v in (reply.headers if reply else ()) if _about_caching(k)
    ]
    return [
        f"{exchange.began:.3f}",
        step,
        f"{exchange.request.method} {clip(exchange.request.url, 120)}",
        styled(answer, "red" if failure else ""),
        f"{(exchange.ended - exchange.began) * 1000:.0f} ms",
        ", ".join(cache),
    ]


def _about_caching(name: str) -> bool:
    return "cache" in name or name in _CACHE_HEADERS


def _say_in_full(exchange: Exchange) -> None:
    say()
    say(styled(f"{exchange.began:.3f} {exchange.request.method} {exchange.request.url}", "bold"))
    _say_message(">", exchange.request)
    if exchange.reply:
        say(f"< {answer_in(exchange)}")
        _say_message("<", exchange.reply)
    if exchange.failure:
        say(styled(f"! {exchange.failure.reason}: {exchange.failure.message}", "red"))


def _say_message(mark: str, message: Request | Reply) -> None:
    for name, value in message.headers:
        say(f"{mark} {name}: {value}")
    if message.body:
        for line in ["", *message.body.decode(errors="replace").splitlines()]:
            say(f"{mark} {line}")
