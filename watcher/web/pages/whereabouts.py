"""Where an incident's fault was seen: the request that failed, or what its probe is aimed at."""

import re
from collections.abc import Mapping, Sequence

from watcher.kinds.kind import Place
from watcher.kinds.table import KINDS
from watcher.model.evidence import Request, Visit
from watcher.model.reasons import Layer, Reason
from watcher.model.run import Run
from watcher.monitoring.troubles import faults_by_layer
from watcher.settings.probe import Probe
from watcher.transports.http.request import join_url
from watcher.transports.servers.base import place_of
from watcher.transports.settings import NO_TARGET, Target

_BROWSER_ACTIONS = ("PAGE", "SEND", "READ")
_ABOUT_A_WRITE = (Reason.DUPLICATED, Reason.NOT_DELIVERED)
"""A read notices these, but the request to look into is the write that their message names."""


def place_of_fault(
    layer: Layer,
    run: Run | None,
    visits: Sequence[Visit],
    probe: Probe | None,
    targets: Mapping[str, Target],
) -> Place | None:
    """Return the request behind a run's fault in a layer, or else the probe's address."""
    configured = _configured(probe, targets) if probe else None
    visit = _visit_at_fault(layer, run, visits) if run else None
    if visit is None:
        return configured
    request = visit.own[-1].request
    if request.method == "LIST" and configured:
        return configured
    if request.method == "CALL":
        return Place("MCP tool", request.url + (f" at {configured.text}" if configured else ""))
    return _sent(request, visit.address)


def _visit_at_fault(layer: Layer, run: Run, visits: Sequence[Visit]) -> Visit | None:
    """Return the visit that the fault is about, or None if the evidence does not single one out."""
    sent = [visit for visit in visits if visit.own and _has_an_address(visit.own[-1].request)]
    fault = next(iter(faults_by_layer(run).get(layer, ())), None)  # A drift has none.
    reason, message = (fault.reason, fault.message) if fault else (None, "")
    is_one_step = len({visit.step for visit in sent}) == 1
    # Most messages begin with the name of their step, and with its address if it has one.
    labelled = [visit for visit in sent if visit.label and message.startswith(visit.label)]
    named = [visit for visit in sent if _position_in(message, visit.step) == 0]
    if reason == Reason.STALE_READ:
        stale = [v for v in sent if any(window.was_stale(v) for window in run.windows)]
        if stale:
            return next(
                (visit for visit in stale if visit.step == (named or stale)[0].step), stale[0]
            )
    if reason in _ABOUT_A_WRITE:
        writes = (v for v in sent if v.own[-1].request.method != "GET")
        positions = [(at, v) for v in writes if (at := _position_in(message, v.step)) is not None]
        if positions:
            return min(positions, key=lambda pair: pair[0])[1]
    quoted = [v for v in sent if f"{v.own[-1].request.method} {v.own[-1].request.url})" in message]
    others = sent if is_one_step else quoted or [visit for visit in sent if visit.failure]
    candidates = labelled or named or others
    failed = (v for v in candidates if v.failure or (v.reply and not v.reply.ok))
    return next(failed, candidates[-1] if candidates else None)


def _has_an_address(request: Request) -> bool:
    """A look into the watcher's own inbox is recorded like a request, but goes nowhere."""
    return bool(request.url) and request.method != "INBOX"


def _position_in(message: str, step: str) -> int | None:
    found = re.search(rf"(?<![\w-]){re.escape(step)}(?![\w-])", message) if step else None
    return found.start() if found else None


def _sent(request: Request, address: str | None) -> Place:
    if request.method == "RUN":
        return Place("Command", request.url)
    if request.method in _BROWSER_ACTIONS:
        return Place("Page", request.url)
    if request.method == "CONNECT":
        return Place("Server", request.url)
    if request.url.startswith(("http://", "https://")):
        return Place(
            "Request", f"{request.method} {request.url}" + (f" ({address})" if address else "")
        )
    return Place("Request", f"{request.method} on {request.url}")


def _configured(probe: Probe, targets: Mapping[str, Target]) -> Place | None:
    if own_place := KINDS[probe.kind].place:
        return own_place(probe, targets)
    steps = [step for _, step in probe.all_steps()]
    target = targets.get((steps and steps[0].target) or probe.target or "", NO_TARGET)
    url = (getattr(steps[0], "url", None) or getattr(steps[0], "page", None)) if steps else None
    if url and (len(steps) == 1 or not target.base_url):
        return Place("Address", url if "://" in url else join_url(target.base_url or "", url))
    if command := steps and getattr(steps[0], "command", None):
        return Place("Command", " ".join(command))
    if target.mcp and not url:
        return Place("Server", target.mcp.url or " ".join(target.mcp.command))
    if database := getattr(target, "sql", None) or getattr(target, "redis", None):
        return Place("Database", place_of(database))
    return Place("Address", target.base_url) if target.base_url else None
