"""A review as HTML, Markdown, JSON, or the text of a message."""

import base64
import hashlib
import json
import re
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

from markupsafe import Markup

from watcher.base.text import counted, legible, printable
from watcher.base.time import timestamp
from watcher.monitoring.incidents import Incident
from watcher.monitoring.marks import Mark
from watcher.reports import formatting, markup
from watcher.reports.review import charts, drift_section, gap_sections, sections
from watcher.reports.review.decisions import decisions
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
        "decisions": decisions(review),
        "sections": [part(review) for part in parts],
        "wording": formatting,
        "rules": gap_sections.accounting_rules(review),
    }


def as_fragment(review: Review, base: str | None) -> Markup:
    """The HTML that goes below a page's title. Its links begin with `base`, if there is one."""
    template = markup.environment(_TEMPLATES).get_template("figures.html")
    known = {"review": review, "base": base, "charts": charts, "split_code": _OUR_CODE.split}
    return Markup(template.render(_laid_out(review) | known))


def as_html(review: Review, external_url: str | None) -> str:
    """One file that needs no other."""
    page = markup.environment(_TEMPLATES).get_template("review.html")
    figures = as_fragment(review, external_url and external_url.rstrip("/"))
    period = review.period.current
    return legible(page.render(period=period, figures=figures, style=_style(), policy=_policy()))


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
    record = {"decisions": decisions(review), **_record(review), "rules": rules}
    return json.dumps(record, default=_record) + "\n"


def _record(value: Any) -> dict[str, Any]:
    if isinstance(value, Incident | Mark):
        return value.record()
    return {
        name: timestamp(getattr(value, name)) if is_time else getattr(value, name)
        for name, is_time in _fields(type(value))  # type: ignore[arg-type]
    }


@cache
def _fields(shape: type) -> list[tuple[str, bool]]:
    names = (each.name for each in fields(shape))
    return [(name, name.endswith("_at") or name in ("since", "until")) for name in names]


def as_message(review: Review, external_url: str | None) -> tuple[str, str]:
    """A title, and a body of plain text."""
    found, period = decisions(review), review.period.current
    lines = [f"{n}. {printable(d.seen)}\n   Decide: {d.decide}" for n, d in enumerate(found, 1)]
    lines = [period.words, "", *(lines or ["Nothing needs a decision."]), ""]
    lines += [f"{h.label}: {h.current} (previous: {h.previous})" for h in headlines(review)]
    if external_url:
        query = f"since={timestamp(period.since)}&until={timestamp(period.until)}"
        lines += ["", f"{external_url.rstrip('/')}/review?{query}"]
    title = f"Review to {formatting.minute(period.until)} UTC"
    return f"{title}: {counted(len(found), 'decision')}", legible("\n".join(lines))


def render(review: Review, format_: str, external_url: str | None) -> str:
    if format_ == "html":
        return as_html(review, external_url)
    return as_json(review) if format_ == "json" else as_markdown(review)
