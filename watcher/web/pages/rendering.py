"""Turning a template into a page. Links are relative, so that a proxy may add a path prefix."""

import hashlib
import re
import time
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from jinja2 import Environment
from markupsafe import Markup, escape
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from watcher.base.templates import as_text
from watcher.base.text import legible, shown
from watcher.base.time import spoken
from watcher.model.reasons import Outcome
from watcher.model.run import Run
from watcher.monitoring import event_words
from watcher.reports.formatting import unmeasured_cycles
from watcher.reports.markup import THEME, environment
from watcher.reports.review.formats import STYLE as REVIEW_STYLE
from watcher.settings.access import Role
from watcher.web.api import backend_of, number
from watcher.web.pages.team_bar import team_bar
from watcher.web.pages.visitor import visitor_of
from watcher.web.pages.words import layer_words, reason_words
from watcher.web.routes import RoleRoute
from watcher.web.team_filter import remember_filter

_HERE = Path(__file__).parent
_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; media-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_SECTIONS = {
    "": "Now",
    "probes": "Probes",
    "incidents": "Incidents",
    "coverage": "Coverage",
    "review": "Review",
    "audit": "Audit log",
    "runbooks": "Runbooks",
    "demo": "Demo",
}
_DONE = {
    "ack": "Acknowledged.",
    "ack_note": "Acknowledged, and your note is saved.",
    "ack_closed": "Acknowledged. The incident is now resolved.",
    "ack_closed_note": "Acknowledged, and your note is saved. The incident is now resolved.",
    "resolve": "Resolved.",
    "resolve_note": "Resolved, and your note is saved.",
    "note": "Your note is saved.",
    "silence": "The silence has begun.",
    "extend": "The probe was already silenced, so that silence was extended.",
    "unsilence": "The silence has ended.",
    "ended_before": "That silence was no longer in force. Any others are listed on this page.",
    "still_silenced": "Alerts are still muted: you ended one silence, but another is in force.",
    "still_muted": "You ended the silence, but alerts are still muted for another reason.",
    "correct": "The correction is saved.",
    "withdraw": "The fault is withdrawn.",
    "remove_ticket": "The ticket is removed.",
    "name": "Your name is saved in this browser.",
    "accept": "The values that were shown are now the usual ones.",
    "accept_loss": "The loss is accepted, and runs no longer fail because of it.",
}
_FILTERED = {"overview.html", "probes.html", "incidents.html", "coverage.html", "review.html"}
"""The pages that the label filter applies to."""
_STATIC = {
    "pages.css": ("text/css", [THEME, _HERE / "static/pages.css"]),
    "review.css": ("text/css", [REVIEW_STYLE]),
    "live.js": ("text/javascript", [_HERE / "static/live.js"]),
    "icon.svg": ("image/svg+xml", [_HERE / "static/icon.svg"]),
}


def page(request: Request, template: str, *, status: int = 200, **context: Any) -> Response:
    """Render a template. Each also gets `root`, the way to `/`, `now` and the `visitor`.

    A list that shows one probe or promise, whatever the label filter, passes `is_filtered=False`.
    """
    is_filtered = context.get("is_filtered", template in _FILTERED)
    paths = {route.path for route in request.app.routes}
    section = request.url.path.split("/")[1]
    usual = {
        "root": root_of(request),
        "now": time.time(),
        "sections": {path: name for path, name in _SECTIONS.items() if f"/{path}" in paths},
        "section": "probes" if section == "runs" else section,
        "done": _DONE.get(request.query_params.get("done", "")),
        # A form that was refused is answered at its own address, one below that of its page.
        "source": request.url.path.rpartition("/")[0][1:] if request.method == "POST" else None,
        "query": request.query_params,
        "with_query": partial(_with_query, request),
        "without_secrets": backend_of(request).config.redactor.data,
        "version": _version(),
        "visitor": visitor_of(request),
        "team_bar": team_bar(request) if is_filtered else None,
    }
    text = _templates().get_template(template).render(usual | context)
    headers = {"content-security-policy": _POLICY, "cache-control": "no-store"}
    response = HTMLResponse(legible(text), status, headers)
    remember_filter(request, response)
    return response


def macros(template: str, **context: Any) -> Any:
    """Return the macros of a template, for code that puts them into other HTML."""
    return _templates().get_template(template).make_module(context)


def page_number(request: Request, items: int, size: int) -> int:
    """The page asked for, or the last: a list may have shrunk since the link was made."""
    return min(number(request.query_params.get("page", "1"), "page"), max(1, -(-items // size)))


def root_of(request: Request) -> str:
    # From the path as it was sent: a browser does not count an escaped slash.
    sent: bytes = request.scope.get("raw_path") or request.scope["path"].encode()
    return "../" * (sent.partition(b"?")[0].count(b"/") - 1) or "./"


def redirect(request: Request, path: str) -> Response:
    """`path` has no leading slash."""
    return RedirectResponse(root_of(request) + path, 303, {"cache-control": "no-store"})


def _with_query(request: Request, /, **changes: object) -> str:
    merged = {**request.query_params, "done": None, **changes}
    return "?" + urlencode({name: value for name, value in merged.items() if value})


@cache
def _templates() -> Environment:
    templates = environment(_HERE / "templates")
    templates.filters |= {"roughly": _roughly, "words": _words, "coded": _coded}
    templates.filters |= {"plain": as_text, "shown": shown, "unmeasured_cycles": unmeasured_cycles}
    templates.filters |= {"reason_words": reason_words, "layer_words": layer_words}
    templates.filters |= {"event_sentence": event_words.sentence, "event_run": event_words.run_of}
    templates.filters |= {"as_sentence": _as_sentence}
    templates.tests["web_address"] = _is_web_address
    templates.tests["verdictless"] = _is_verdictless
    return templates


def _is_verdictless(run: Run) -> bool:
    """Nothing went wrong, and nothing was judged: a heartbeat with no news, say."""
    return not run.conclusive and run.outcome is not Outcome.FAIL


def _roughly(seconds: float) -> str:
    """An age, to the precision that a person reads it with."""
    seconds = abs(seconds)
    return spoken(round(seconds) if seconds < 120 else seconds // 60 * 60)


def _words(name: object) -> str:
    return str(name).replace("_", " ")


def _as_sentence(message: str) -> str:
    """Error messages are written to follow a colon, with no capital letter and no full stop."""
    return message[:1].upper() + message[1:] + ("" if message.endswith((".", "?")) else ".")


def _coded(message: str) -> Markup:
    """Our messages mark commands and keys with backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def _is_web_address(text: object) -> bool:
    if not isinstance(text, str) or not text.isprintable() or " " in text:
        return False
    try:
        return text.lower().startswith(("http://", "https://")) and bool(urlsplit(text).hostname)
    except ValueError:
        return False


@cache
def _content(name: str) -> bytes:
    return b"\n".join(file.read_bytes() for file in _STATIC[name][1])


@cache
def _version() -> str:
    return hashlib.sha256(b"".join(map(_content, _STATIC))).hexdigest()[:10]


async def _static(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _STATIC:
        raise HTTPException(404, "there is no such file")
    return Response(_content(name), 200, {"cache-control": "max-age=86400"}, _STATIC[name][0])


ROUTES = [RoleRoute("/static/{name}", _static, Role.VIEWER)]
