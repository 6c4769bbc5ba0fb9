"""The overview page: what is wrong now."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection
from starlette.requests import Request
from starlette.responses import Response

from watcher.base.text import counted, first_names
from watcher.model.debt import Debt, needing_a_person
from watcher.monitoring.incidents import Incident
from watcher.monitoring.muting import Silence
from watcher.reports.coverage import CoverageState
from watcher.reports.snapshot import Snapshot
from watcher.settings.access import Role
from watcher.settings.label_filter import Team
from watcher.store import debts, page_queries, silences
from watcher.store.database import StoreError
from watcher.web.api import backend_of
from watcher.web.pages.forms import Refused, confirm, form_of
from watcher.web.pages.rendering import page
from watcher.web.pages.silences import end_silence, with_reach
from watcher.web.pages.status import ProbeRow, Status, headline, rows_of, severity_rank, tally
from watcher.web.routes import RoleRoute
from watcher.web.team_filter import team_of

MOST = 20
"""Rows in each section."""
_LATELY = 3600.0


@dataclass(frozen=True)
class _Stored:
    reported: Sequence[Incident]
    resolved: Sequence[Incident]
    leftovers: Sequence[Debt]
    silences: Sequence[Silence]


@dataclass(frozen=True)
class _Trouble:
    seen: str
    advice: str
    runbook: str | None = None
    present: bool = True
    """False for one that may be over, and is only worth knowing."""


def _read(connection: Connection, now: float, team: Team | None) -> _Stored:
    return _Stored(
        page_queries.reported_open(connection),
        page_queries.latest_resolved(connection, 3, team),
        [debt for debt in debts.leftovers(connection) if not team or team.owns(debt.probe)],
        [s for s in silences.active(connection, now) if not team or team.is_hit_by(s.covers)],
    )


def _troubles(snapshot: Snapshot, rows: Sequence[ProbeRow], readable: bool) -> Iterator[_Trouble]:
    if not snapshot.store_ok:
        advice = "Verdicts are not stored, so what follows may be out of date."
        yield _Trouble("The store cannot commit.", advice, "watcherstorefailing")
    if not readable:
        advice = "Silences, leftovers and faults that people entered are missing below."
        yield _Trouble("The store cannot be read.", advice, "watcherstorefailing")
    if not snapshot.reload_ok:
        advice = "The old one stays in use; `watcher validate` says what is wrong."
        yield _Trouble("The config on disk was refused.", advice, "watcherreloadfailed")
    if snapshot.notifications_refused:
        waiting = counted(snapshot.notifications_refused, "notification is", "notifications are")
        yield _Trouble(f"{waiting} not delivered.", "Attempts have failed; the log says why.")
    if snapshot.review_deadline and snapshot.review_deadline < snapshot.now:
        advice = "The log says why."
        yield _Trouble("The scheduled review is overdue.", advice, "watcherreviewoverdue")
    config = snapshot.config
    if failed := [
        name
        for name, proof in snapshot.proofs.items()
        if not proof.ok and (probe := config.probes.get(name)) and not probe.paused
        if config.is_current(proof)
    ]:
        advice = "A pass may not mean much; `watcher selftest` says which checks are at fault."
        yield _Trouble(f"The self-test of {first_names(failed)} failed.", advice)
    if missed := [
        probe.name
        for probe, state, _ in rows
        if (state.last_missed_at or 0.0) > snapshot.now - _LATELY and not probe.listens
    ]:
        advice = "The watcher was down or overloaded, or a run outlasted its interval."
        seen = f"{first_names(missed)} missed a slot in the last hour."
        yield _Trouble(seen, advice, present=False)


def _render(
    request: Request,
    snapshot: Snapshot,
    team: Team | None,
    read: _Stored | None,
    refused: Refused | None,
) -> Response:
    stored = read or _Stored([], [], [], [])
    every_row = rows_of(snapshot, snapshot.config.probes.values())
    troubles = list(_troubles(snapshot, every_row, read is not None))  # no filter hides these
    rows = [row for row in every_row if not team or team.owns(row.probe.name)]
    counts, every_incident = tally(rows), [*snapshot.incidents, *stored.reported]
    open_now = sorted(
        (each for each in every_incident if not team or team.owns(each.probe, each.promise)),
        key=lambda each: (bool(each.acknowledged_at), severity_rank(each.severity), -each.id),
    )
    explained = {each.probe for each in snapshot.incidents if not each.drifts}
    listed: dict[Status, list[ProbeRow]] = {standing: [] for standing in Status}
    for row in rows:
        if not (row.standing is Status.FAILING and row.probe.name in explained):
            listed[row.standing].append(row)
    promises = (
        each for each in snapshot.coverage if not team or each.promise.name in team.promises
    )
    uncovered = [each for each in promises if each.state is not CoverageState.COVERED]
    return page(
        request,
        "overview.html",
        status=refused.status if refused else 200,
        source="./" if refused else None,
        section="",
        refused=refused,
        headline=headline(
            counts,
            troubles=sum(each.present for each in troubles),
            incidents=sum(not each.drifts for each in open_now),
            drifted=sum(bool(each.drifts) for each in open_now),
            uncovered=len(uncovered),
            leftovers=len(needing_a_person(stored.leftovers, snapshot.now)),
        ),
        tally=counts,
        troubles=troubles,
        incidents=open_now,
        reasons=Counter(each.reason or "found by a person" for each in open_now).most_common(8),
        listed=listed,
        uncovered=sorted(uncovered, key=lambda each: not each.falls_short),
        leftovers=sorted(stored.leftovers, key=lambda debt: debt.possible),
        silences=stored.silences,
        reaches=with_reach(stored.silences[:MOST], snapshot.config.probes),
        recent=stored.resolved,
        muted=snapshot.muted,
        most=MOST,
    )


async def _overview(request: Request, refused: Refused | None = None) -> Response:
    backend, team, stored = backend_of(request), team_of(request), None
    snapshot = backend.snapshot()
    with suppress(StoreError):  # this is the page that has to say so
        stored = await backend.store.read(lambda c: _read(c, snapshot.now, team))
    return await asyncio.to_thread(_render, request, snapshot, team, stored, refused)


async def _end_silence(request: Request) -> Response:
    if isinstance(outcome := await end_silence(request, await form_of(request)), Refused):
        return await _overview(request, outcome)
    return await confirm(request, "", outcome)


ROUTES = [
    RoleRoute("/", _overview, Role.VIEWER),
    RoleRoute("/silences/end", _end_silence, Role.OPERATOR, methods=["POST"]),
]
