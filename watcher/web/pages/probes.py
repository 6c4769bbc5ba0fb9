"""The pages of probes: the list, and one probe with its history."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.kinds.table import KINDS
from watcher.model.reasons import Outcome
from watcher.model.run import Run
from watcher.monitoring.drift.baseline import Baseline
from watcher.monitoring.marks import AFTER, BEFORE, Mark
from watcher.reports.snapshot import Snapshot
from watcher.settings.access import Role
from watcher.settings.label_filter import labels_of
from watcher.settings.probe import Probe, Severity
from watcher.store import debts, incidents, marks, page_queries, runs
from watcher.store.baselines import Baselines
from watcher.web.api import backend_of, flag, probe_to_act_on
from watcher.web.pages import accepting, asked_runs, charts
from watcher.web.pages.forms import Form, Refused, confirm, form_of
from watcher.web.pages.rendering import page, page_number
from watcher.web.pages.search import matches, terms_of
from watcher.web.pages.silences import end_silence, silences_of, start_silence
from watcher.web.pages.status import Status, rows_of, tally
from watcher.web.pages.trends import AROUND_AN_ONSET, SeriesView, series_of
from watcher.web.routes import RoleRoute
from watcher.web.team_filter import team_of

PROBES_A_PAGE = 100
RUNS_A_PAGE = 40
_ANCHORS = {"accept": "drift", "silence": "silence", "unsilence": "silence"}


def _wanted(request: Request, snapshot: Snapshot) -> Callable[[Probe], bool]:
    query, only_muted = request.query_params, flag(request, "muted")
    kind, severity, terms = query.get("kind"), query.get("severity"), terms_of(query.get("q", ""))

    def has_terms(probe: Probe) -> bool:
        return matches(terms, probe.name, probe.labels, snapshot.state(probe).reason or "")

    return lambda probe: (
        (not kind or probe.kind == kind)
        and (not severity or probe.severity == severity)
        and (not only_muted or probe.name in snapshot.muted)
        and (not terms or has_terms(probe))
    )


def _listed(request: Request, snapshot: Snapshot) -> Response:
    probes = (team_of(request) or snapshot.config).probes.values()
    state = request.query_params.get("state")
    rows = rows_of(snapshot, filter(_wanted(request, snapshot), probes))
    chosen = [row for row in rows if not state or row.standing == state]
    wanted = page_number(request, len(chosen), PROBES_A_PAGE)
    first = (wanted - 1) * PROBES_A_PAGE
    kinds = sorted({probe.kind for probe in probes})
    return page(
        request,
        "probes.html",
        rows=chosen[first : first + PROBES_A_PAGE],
        first=first,
        number=wanted,
        total=len(chosen),
        tally=tally(rows),
        state=state,
        muted=snapshot.muted,
        filters={"state": list(Status), "kind": kinds, "severity": list(Severity)},
    )


async def _list(request: Request) -> Response:
    return await asyncio.to_thread(_listed, request, backend_of(request).snapshot())


def _drift_of(
    connection: Connection, probe: Probe | None, listed: Sequence[Run]
) -> tuple[list[SeriesView], Baseline]:
    if probe is None or probe.drifting is None:
        return [], Baseline()
    store = Baselines(connection, [probe.name])
    baseline, pasts = store.get(probe.name).baseline, store.pasts(probe.name)

    def around(onset: float) -> list[Run]:
        return page_queries.runs_around(connection, probe.name, onset, AROUND_AN_ONSET)

    series = series_of(baseline, pasts, listed, around, probe.drifting.min_ratio)
    return series, baseline


def _marks_of(
    connection: Connection,
    name: str,
    labels: Mapping[str, str],
    listed: Sequence[Run],
    series: Sequence[SeriesView],
    before: str | None,
) -> list[Mark]:
    """Return the newest marks in the times that the charts cover, and those near each onset."""
    times = [run.started_at for run in listed]
    times += [chart.first for each in series for chart in each.charts]
    now = time.time()
    periods = {(min(times, default=now), max(times, default=now) if before else now)}
    onsets = {each.drift.began_at for each in series if each.drift}
    periods |= {(onset - BEFORE, onset + AFTER) for onset in onsets}
    found: set[Mark] = set()
    for period in periods:
        found.update(marks.concerning(connection, name, labels, *period)[:RUNS_A_PAGE])
    return sorted(found, key=lambda mark: (mark.at, mark.id), reverse=True)


async def _one(request: Request, refused: Refused | None = None) -> Response:
    """A probe that has left the config still has its history."""
    backend, name, query = backend_of(request), request.path_params["name"], request.query_params
    asked = await asked_runs.look_up(request, name)
    snapshot, read, troubled = backend.snapshot(), backend.store.read, flag(request, "failed")
    config, before = snapshot.config, query.get("before")
    probe = config.probes.get(name)
    history = await read(
        lambda c: page_queries.history_of(c, name, RUNS_A_PAGE, before=before, troubled=troubled)
    )
    latest = await read(lambda c: incidents.latest(c, probes=[name], limit=3))
    if not (probe or history.runs or latest or name in snapshot.states):
        raise HTTPException(404, "there is no such probe")
    proof, leftovers = snapshot.proofs.get(name), await read(lambda c: debts.leftovers(c, name))
    series, baseline = await read(lambda c: _drift_of(c, probe, history.runs))
    labels = labels_of(config.probes, name)
    marked = await read(lambda c: _marks_of(c, name, labels, history.runs, series, before))
    state = snapshot.states.get(name)
    wanted_media = probe and KINDS[probe.kind].wanted_media(probe)
    passes = []
    if wanted_media:
        passes = await read(
            lambda c: runs.with_evidence(c, probe=name, outcome=Outcome.PASS, limit=1)
        )
    return page(
        request,
        "probe.html",
        series=series,
        drifts=list(baseline.drifts.values()),
        identity_status=" ".join(identity.status for identity in baseline.identities.values()),
        marks=marked,
        status=refused.status if refused else 200,
        name=name,
        row=probe and rows_of(snapshot, [probe])[0],
        last_failure=await read(lambda c: page_queries.last_failure(c, name, state)),
        wanted_media=wanted_media,
        latest_pass=passes[0] if passes else None,
        deadline=probe and snapshot.deadline(probe),
        muted=snapshot.muted.get(name),
        promises=config.promises_of(name),
        proof=proof,
        proof_is_current=config.is_current(proof),
        history=history,
        troubled=troubled,
        searched=page_queries.SEARCHED,
        durations=charts.durations(history.runs),
        windows=charts.windows(probe, history.runs),
        incidents=latest,
        leftovers=sorted(leftovers, key=lambda debt: debt.possible)[:RUNS_A_PAGE],
        kept=await read(lambda c: debts.kept(c, name)),
        silences=await silences_of(request, name),
        asked=asked,
        refused=refused,
    )


async def _do(request: Request, form: Form, name: str, action: str) -> str | Refused:
    """Return the name of the words that confirm the action, or why it was refused."""
    match action:
        case "accept":
            return await accepting.accept_drifts(request, form, name)
        case "accept_loss":
            return await accepting.accept_losses(request, form, name)
        case "silence":
            return await start_silence(request, form, name)
        case "unsilence":
            return await end_silence(request, form, name)
    raise HTTPException(404, "a probe takes run, accept, accept_loss, silence or unsilence")


async def _act(request: Request) -> Response:
    name, form = probe_to_act_on(request).name, await form_of(request)
    path, action = f"probes/{name}", request.path_params["action"]
    if action == "run":
        return await asked_runs.ask(request, form, name, path)
    if isinstance(outcome := await _do(request, form, name, action), Refused):
        return await _one(request, outcome)
    return await confirm(request, path, outcome, _ANCHORS.get(action, ""))


ROUTES = [
    RoleRoute("/probes", _list, Role.VIEWER),
    RoleRoute("/probes/{name}", _one, Role.VIEWER),
    RoleRoute("/probes/{name}/{action}", _act, Role.OPERATOR, methods=["POST"]),
]
