"""A review as HTML, Markdown, JSON, or the text of a message."""

import base64
import hashlib
import json
import re
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlencode

from markupsafe import Markup

from watcher.base.text import clip, counted, legible, printable
from watcher.base.time import timestamp
from watcher.monitoring.action_items import ActionItem, ActionState
from watcher.monitoring.incidents import Incident
from watcher.monitoring.marks import Mark
from watcher.monitoring.muting import Silence
from watcher.reports import formatting, markup
from watcher.reports.review import charts, decision_words, drift_section, gap_sections, sections
from watcher.reports.review.decisions import Decision, agenda
from watcher.reports.review.figures import Review
from watcher.reports.review.headlines import caveats, headlines

FORMATS = {"html": "html", "htm": "html", "md": "md", "markdown": "md", "json": "json"}
"""By each name that people call one."""
_TEMPLATES = Path(__file__).with_name("templates")
STYLE = _TEMPLATES / "review.css"
_ACTIVE = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")
_OBEYED = re.compile(r"@(?=\w)|#(?=\d)|:(?=//)|(?<=\bwww)(?=\.)", re.IGNORECASE)
_NO_WIDTH = "\u200b"
_OUR_CODE = re.compile(r"`([a-z_ ]+)`")
_OVERDUE_IN_A_MESSAGE = 10


class Forms(Protocol):
    """The forms that the daemon's page puts into a review. A file has none."""

    def confirmation(self, section: str) -> Markup: ...

    def for_item(self, item: Decision) -> Markup: ...

    def for_action(self, action: ActionItem) -> Markup: ...


@cache
def _style() -> str:
    return markup.THEME.read_text("utf-8") + STYLE.read_text("utf-8")


@cache
def _policy() -> str:
    digest = base64.b64encode(hashlib.sha256(_style().encode()).digest()).decode()
    return f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'self'"


def _laid_out(review: Review) -> dict[str, Any]:
    parts = (
        *(
            sections.promises,
            sections.incidents,
            drift_section.worse,
            sections.runs,
            sections.stale,
        ),
        *(gap_sections.missed, sections.unclassified, sections.generation, gap_sections.watcher),
    )
    return {
        "headlines": list(headlines(review)),
        "caveats": list(caveats(review)),
        "agenda": agenda(review),
        "decision_words": decision_words,
        "until": review.period.current.until,
        "sections": [part(review) for part in parts],
        "wording": formatting,
        "rules": gap_sections.accounting_rules(review),
    }


def address(review: Review) -> str:
    """Return the path and query at which the daemon shows this very review."""
    period = review.period.current
    query = {"since": timestamp(period.since), "until": timestamp(period.until)}
    return "/review?" + urlencode(query | {"label": str(review.selection.labels)}, safe=":=")


def as_fragment(review: Review, base: str | None, forms: Forms | None = None) -> Markup:
    """The HTML that goes below a page's title. Its links begin with `base`, if there is one."""
    template = markup.environment(_TEMPLATES).get_template("figures.html")
    known = {"review": review, "base": base, "charts": charts, "split_code": _OUR_CODE.split}
    return Markup(template.render(_laid_out(review) | known, forms=forms))


def as_html(review: Review, external_url: str | None) -> str:
    """One file that needs no other."""
    page = markup.environment(_TEMPLATES).get_template("review.html")
    base = external_url and external_url.rstrip("/")
    parts = {"figures": as_fragment(review, base), "link": base and base + address(review)}
    return legible(page.render(parts, review=review, style=_style(), policy=_policy()))


def as_markdown(review: Review) -> str:
    page = markup.environment(_TEMPLATES).get_template("review.md")
    escapes = {"text": _text, "prose": _prose}
    document = page.render(_laid_out(review), review=review, **escapes)
    return _NO_WIDTH.join(map(legible, document.split(_NO_WIDTH)))


def _text(text: str) -> str:
    """No markup, and a zero-width space in what a forge would link or a chat would page for."""
    escaped = _ACTIVE.sub(r"\\\g<0>", printable(text))
    return _OBEYED.sub(rf"\g<0>{_NO_WIDTH}", escaped)


def _prose(text: str) -> str:
    """Backticks around plain words, such as a command, stay code."""
    parts = _OUR_CODE.split(text)
    return "".join(f"`{part}`" if index % 2 else _text(part) for index, part in enumerate(parts))


def as_json(review: Review) -> str:
    rules = gap_sections.accounting_rules(review)
    items, until = agenda(review), review.period.current.until
    record = {
        "actions": [action.record(until) for action in review.actions],
        "decisions": items.to_decide,
        "decided": items.decided,
        **_record(review),
        "rules": rules,
    }
    return json.dumps(record, default=_record) + "\n"


def _record(value: Any) -> dict[str, Any]:
    if isinstance(value, Incident | Mark | Silence):
        return value.record()
    return {
        name: timestamp(getattr(value, name)) if is_time else getattr(value, name)
        for name, is_time in _fields(type(value))  # type: ignore[arg-type]
    }


@cache
def _fields(shape: type) -> list[tuple[str, bool]]:
    names = (each.name for each in fields(shape) if each.repr)
    return [(name, name.endswith("_at") or name in ("since", "until")) for name in names]


def as_message(review: Review, external_url: str | None) -> tuple[str, str]:
    """A title, and a body of plain text."""
    found, period = agenda(review).to_decide, review.period.current
    lines = [f"{n}. {printable(d.seen)}\n   Decide: {d.decide}" for n, d in enumerate(found, 1)]
    lines = [
        period.words,
        "",
        *_action_lines(review),
        *(lines or ["Nothing needs a decision."]),
        "",
    ]
    lines += [f"{h.label}: {h.current} (previous: {h.previous})" for h in headlines(review)]
    if external_url:
        lines += ["", external_url.rstrip("/") + address(review)]
    team = f" for {printable(review.label)}" if review.label else ""
    title = f"Review{team} to {formatting.minute(period.until)} UTC"
    return f"{title}: {counted(len(found), 'decision')}", legible("\n".join(lines))


def _action_lines(review: Review) -> list[str]:
    until = review.period.current.until
    overdue = [action for action in review.actions if action.state(until) is ActionState.OVERDUE]
    lines = [
        printable(f"Overdue: {clip(action.text)} ({action.name}, {action.terms})")
        for action in overdue[:_OVERDUE_IN_A_MESSAGE]
    ]
    return [f"Actions: {decision_words.tally(review)}.", *lines, ""] if review.actions else []


def render(review: Review, format_: str, external_url: str | None) -> str:
    if format_ == "html":
        return as_html(review, external_url)
    return as_json(review) if format_ == "json" else as_markdown(review)
