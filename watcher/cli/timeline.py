"""A run's requests in order of time, with what the caches said."""

from watcher.base.text import clip
from watcher.cli.output import Cell, say, styled, table
from watcher.model.evidence import Evidence, Exchange, Reply, Request, answer_in
from watcher.reports.timeline import Entry, entries_of


def say_timeline(evidence: Evidence, full: bool) -> None:
    if not (entries := entries_of(evidence.visits, fold=not full)):
        say("No request was sent.")
        return
    table(["at (s)", "step", "request", "reply", "took", "cache headers"], map(_row, entries))
    if full:
        for visit in evidence.visits:
            for exchange in visit.exchanges:
                _say_in_full(exchange)


def _row(entry: Entry) -> list[Cell]:
    step, exchange = entry.visit.step, entry.exchange
    if entry.folded:
        skipped = styled(f"… {entry.folded} more polls with the same answer", "dim")
        return ["", step, skipped, "", "", ""]
    if exchange is None:
        return [f"{entry.began:.3f}", step, "not sent", "", "", ""]
    failure = exchange.failure
    answer = f"{entry.answer} {failure.reason if failure else ''}".strip()
    return [
        f"{entry.began:.3f}",
        " ".join([step, *(f"({word})" for word in entry.notes)]).strip(),
        f"{exchange.request.method} {clip(exchange.request.url, 120)}",
        styled(answer, "red" if failure else ""),
        f"{(entry.ended - entry.began) * 1000:.0f} ms",
        ", ".join(f"{name}: {clip(value, 60)}" for name, value in entry.cache_headers),
    ]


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
