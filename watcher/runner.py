"""One run of any kind: observe under a deadline, catch a crash, judge, and remove secrets."""

import asyncio
import logging
import math
import traceback
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from pydantic import JsonValue

from watcher.base.defaults import DEFAULT_IN_FLIGHT
from watcher.base.redaction import Redactor
from watcher.base.text import clip
from watcher.base.time import spoken
from watcher.base.urls import server_of
from watcher.checks.bounds import LARGE, CheckStopped, size_of
from watcher.checks.classify import Rule, classify, rules_hash
from watcher.checks.outline import outline_of
from watcher.config.loaded import Config
from watcher.kinds.context import Context
from watcher.kinds.kind import NothingToRecheck
from watcher.kinds.stores import DebtStore, Stores
from watcher.kinds.table import KIND_WITH_DEBTS, KINDS
from watcher.model.codec import dump_evidence
from watcher.model.debt import Debt
from watcher.model.drift import Unit
from watcher.model.evidence import Evidence, seconds_by_phase
from watcher.model.host_load import with_work_of
from watcher.model.reasons import Layer, Reached, Reason
from watcher.model.run import RecordedFault, Run, Trigger, new_id
from watcher.model.verdict import Check, Fault, Misses, Verdict, fault, furthest, with_rejections
from watcher.monitoring.state import ProbeState
from watcher.settings.controls import Control, Sampled, try_controls
from watcher.settings.fingerprint import digests
from watcher.settings.probe import Probe
from watcher.store.async_store import AsyncStore
from watcher.store.database import Database, StoreError
from watcher.store.debts import StoredDebts
from watcher.store.inbox import StoredWebhooks
from watcher.store.pings import StoredPings
from watcher.store.runs import RunToStore
from watcher.store.spending import StoredSpending
from watcher.store.tool_lists import StoredToolLists
from watcher.transports.http.stream_pieces import without_split_secrets
from watcher.transports.session import Network

_STALL = "the watcher itself stood still for too long to judge the target's speed"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished(RunToStore):
    """A run, with what it changes in the row of its probe."""

    overloaded: bool = False
    """There is no verdict, because the watcher's own stall explains what went wrong."""
    misses: tuple[Misses, ...] = ()
    memory: JsonValue = None
    quiet: bool = False
    more: bool = False


def verdict_on(
    config: Config, probe: Probe, evidence: Evidence, controls: Sequence[Control] = ()
) -> Verdict:
    """The whole of judging: the kind's judge, the rules of `classify`, and wrong controls."""
    return _verdict(config.shared.classify, probe, evidence, controls)


def _verdict(
    shared: Sequence[Rule], probe: Probe, evidence: Evidence, controls: Sequence[Control]
) -> Verdict:
    verdict = with_rejections(KINDS[probe.kind].judge(probe, evidence), evidence.visits)
    verdict = classify(verdict, [*probe.classify, *shared])
    if not (wrong := [each.as_fault() for each in controls if not each.ok]):
        return verdict
    reached = Reached.ANSWERED if verdict.reached is Reached.VERIFIED else verdict.reached
    return replace(verdict, faults=(*verdict.faults, *wrong), reached=reached, complete=False)


class Runner:
    def __init__(self, store: AsyncStore, network: Network, debts: DebtStore) -> None:
        self.store, self.network, self.debts = store, network, debts
        self.pings = StoredPings(store)
        self._stores = Stores(
            debts, self.pings, StoredWebhooks(store), StoredSpending(store), StoredToolLists(store)
        )
        self.stopping = False
        self._contexts: set[Context] = set()
        self._controls: dict[str, tuple[Probe, list[Control]]] = {}

    @classmethod
    @asynccontextmanager
    async def on(
        cls, database: Database, max_in_flight: int = DEFAULT_IN_FLIGHT
    ) -> AsyncIterator["Runner"]:
        store = AsyncStore(database)
        network, debts = Network(max_in_flight), StoredDebts(store)
        async with AsyncExitStack() as opened:
            for each in (store, debts, network):
                opened.push_async_callback(each.aclose)
            yield cls(store, network, debts)

    def interrupt(self) -> None:
        """Have every run skip to its clean-up."""
        self.stopping = True
        for context in self._contexts:
            context.interrupt()

    @asynccontextmanager
    async def context(self, config: Config) -> AsyncIterator[Context]:
        context = Context(self.network, config.targets, self._stores, config.redactor)
        context.browser, context.locations = config.shared.browser, config.shared.locations
        if self.stopping:
            context.interrupt()
        self._contexts.add(context)
        try:
            yield context
        finally:
            self._contexts.discard(context)
            await context.aclose()

    async def sweep(self, config: Config, debt: Debt) -> Debt | None:
        assert KIND_WITH_DEBTS.sweep
        async with self.context(config) as context:
            context.probes = config.probes
            sweep = partial(KIND_WITH_DEBTS.sweep, debt, config.probes.get(debt.probe), context)
            try:
                return await context.offload.within(sweep)
            except CheckStopped as error:
                return replace(debt, problem=f"A reply was not checked: {error}")

    async def run(
        self,
        config: Config,
        probe: Probe,
        trigger: Trigger,
        run_id: str | None = None,
        state: ProbeState | None = None,
        recheck: Run | None = None,
        held: Callable[[], bool] | None = None,
    ) -> Finished:
        """With `recheck`, it only reads again what that run left on the target.

        Once `held` is false, it skips to its clean-up.
        """
        async with self.context(config) as context:
            context.held = held or context.held
            context.state, context.manual = state or context.state, trigger is Trigger.MANUAL
            evidence, verdict, crashed = await context.offload.within(
                partial(self._observe_and_judge, config, probe, context, recheck)
            )
        overloaded = bool(verdict.cause and verdict.cause.excused)
        jump = context.clock.jump()
        void = crashed or overloaded or bool(jump) or evidence.interrupted
        verdict = self._less_own_trouble(verdict, evidence, jump, context.held())
        if verdict.faults:
            context.search_pages()
        redactor, cause = context.redactor, verdict.cause
        exchanges = [each for visit in evidence.visits for each in visit.exchanges]
        certificates = {c.host: c for each in exchanges if (c := each.certificate)}
        faults = (_recorded(each, redactor) for each in verdict.in_order)
        rules = [*probe.classify, *config.shared.classify]
        timer = KINDS[probe.kind].own_seconds
        load = with_work_of(context.clock.host_load(), evidence.visits) if timer else None
        run = Run(
            id=run_id or new_id(context.clock.started_at),
            probe=probe.name,
            kind=probe.kind,
            trigger=trigger,
            started_at=context.clock.started_at,
            duration_seconds=round(context.clock.elapsed(), 6),
            own_seconds=round(timer(evidence.visits), 6) if timer and evidence.visits else None,
            request_hash=config.request_hash(probe),
            outcome=verdict.outcome,
            reason=cause.reason if cause else None,
            layer=cause.layer if cause else None,
            reached=verdict.reached,
            summary=redactor.data(verdict.summary),
            complete=verdict.complete,
            conclusive=verdict.conclusive,
            unchecked=any(each.hides for each in verdict.faults),
            rules_hash=rules_hash(rules) if verdict.faults else None,
            faults=tuple(dict.fromkeys(faults)),
            windows=verdict.windows,
            checks=tuple(_without_secrets(each, redactor) for each in verdict.checks),
            certificates=tuple(certificates.values()),
            details=redactor.data(verdict.details)
            | ({"recheck_of": recheck.id} if recheck else {}),
            usage=verdict.usage,
            phases=seconds_by_phase(exchanges),
        )
        if verdict.faults:
            evidence = replace(evidence, files=evidence.files + await context.screenshots())

        settings = partial(digests, probe, config.own_redactor(probe))

        def stored() -> bytes:
            return _as_stored(evidence, redactor, settings(), void)

        if (size := size_of(evidence.visits)) > LARGE:  # or it would hold up the store's one writer
            work = partial(_as_stored, evidence, redactor, settings(), void)
            with suppress(CheckStopped):
                stored = partial(bytes, await context.offload.do(work, size))

        measures = tuple(KINDS[probe.kind].measures(run))
        faulty = [each.visit for each in verdict.faults]
        outline = outline_of(evidence.visits, probe.writes, faulty)
        if names := {m.series: str(m.value) for m in measures if m.unit is Unit.NAME}:
            outline[""] = names | outline.get("", {})
        return Finished(
            run,
            config.fingerprint(probe),
            stored,
            measures=measures,
            host_load=load,
            outline=outline,
            hide=redactor.data,
            settings=partial(config.settings_of, probe),
            former_request_hash=partial(config.former_request_hash, probe),
            overloaded=overloaded,
            misses=verdict.misses,
            memory=verdict.memory,
            quiet=verdict.quiet,
            more=verdict.more,
        )

    def _less_own_trouble(
        self, verdict: Verdict, evidence: Evidence, jump: float, held: bool
    ) -> Verdict:
        """A clock jump, a stall or a shutdown says nothing about the target."""
        if jump:
            why = f"the clock jumped by {spoken(abs(jump))}, or the machine slept, during the run"
            return _void(verdict, why)
        if verdict.cause and verdict.cause.excused:
            return _void(verdict, _STALL)
        faults = tuple(each for each in verdict.faults if not each.excused)
        if not evidence.interrupted:
            return replace(verdict, faults=faults)
        why = "it ran far beyond its worst case" if held else "its worker lost touch with the store"
        why = "the watcher was stopped" if self.stopping else why
        cut = _interruption(f"the run was cut short: {why}")
        seen = any(each.fails for each in faults)
        return replace(verdict, faults=(*faults, cut), complete=False, conclusive=seen)

    async def _controls_of(self, probe: Probe, context: Context) -> list[Control]:
        """Tried once for each loading of the settings."""
        if not isinstance(probe, Sampled) or not any(probe.controls.all()):
            return []
        if (known := self._controls.get(probe.name)) is None or known[0] is not probe:
            known = probe, await context.offload.do(partial(_controls, probe))
            self._controls[probe.name] = known
        return known[1]

    async def _observe_and_judge(
        self, config: Config, probe: Probe, context: Context, recheck: Run | None
    ) -> tuple[Evidence, Verdict, bool]:
        """The last value says whether it crashed."""
        kind = KINDS[probe.kind]
        # Each request has its own deadline. This one is for a run stuck in the queue for them.
        backstop = 2 * config.worst_case(probe) + 300
        overdue = asyncio.get_running_loop().call_later(backstop, context.interrupt)
        try:
            if recheck is None:
                observed = await kind.observe(probe, context)
            elif kind.recheck and recheck.kind == probe.kind:
                observed = await kind.recheck(probe, context, recheck.details)
            else:
                raise NothingToRecheck(f"a {recheck.kind} run leaves nothing to read again")
            evidence = replace(observed, interrupted=context.interrupted)
            controls = await self._controls_of(probe, context)
            judge = partial(_verdict, config.shared.classify, probe, evidence, controls)
            verdict = await context.offload.do(judge, size_of(evidence.visits))
            if not context.offload.abandoned:
                return evidence, _with_stop(verdict, context.offload.stopped), False
        except (StoreError, NothingToRecheck):
            raise
        except Exception as error:
            if not context.offload.abandoned:
                return Evidence(visits=tuple(context.visits)), _crash(probe, context, error), True
        finally:
            overdue.cancel()
        # What was not checked in time for a shutdown is no fault of the target or the probe. Its
        # replies are not kept, since they may not have been searched for secrets.
        unjudged = Verdict(reached=furthest(context.visits, verified=False), complete=False)
        return Evidence(interrupted=True), unjudged, False


def _controls(probe: Probe) -> list[Control]:
    return try_controls(probe, KINDS[probe.kind].judge_sample)


def _as_stored(
    evidence: Evidence, redactor: Redactor, settings: dict[str, str], void: bool
) -> bytes:
    evidence = without_split_secrets(evidence, redactor)
    return dump_evidence(replace(redactor.data(evidence), settings=settings, void=void))


def _crash(probe: Probe, context: Context, error: Exception) -> Verdict:
    verdict = Verdict(reached=furthest(context.visits, verified=False), complete=False)
    errors = error.exceptions if isinstance(error, ExceptionGroup) else [error]
    if all(isinstance(each, CheckStopped) for each in errors):
        return _with_stop(verdict, errors[0])
    log.error("%s crashed\n%s", probe.name, context.redactor.text(traceback.format_exc()))
    message = f"the watcher crashed during this run, which is a bug: {clip(repr(error), 300)}"
    return replace(verdict, faults=(fault(Reason.PROBE_ERROR, message),))


def _with_stop(verdict: Verdict, stop: Exception | None) -> Verdict:
    """A run in which a check was stopped is no pass, even if that check ended a second time."""
    if stop is None or any(each.reason == Reason.PROBE_ERROR for each in verdict.faults):
        return verdict
    unchecked = fault(Reason.PROBE_ERROR, f"a reply was not checked: {stop}")
    reached = Reached.ANSWERED if verdict.reached is Reached.VERIFIED else verdict.reached
    return replace(verdict, faults=(*verdict.faults, unchecked), reached=reached, complete=False)


def _without_secrets(check: Check, redactor: Redactor) -> Check:
    hide = redactor.data  # which is slow to take a dataclass apart
    return Check(hide(check.name), check.ok, hide(check.expected), hide(check.observed))


def _recorded(found: Fault, redactor: Redactor) -> RecordedFault:
    message, origin = redactor.data(found.message), None
    if found.layer is Layer.NETWORK and found.visit and found.visit.exchanges:
        origin = server_of(redactor.text(found.visit.exchanges[-1].request.url))
    return RecordedFault(
        found.reason,
        found.layer,
        message,
        found.fails,
        found.onset,
        found.sticky,
        origin,
        judged_as=found.judged_as,
        missed=found.missed,
        last_good_at=found.last_good_at,
    )


def _interruption(message: str) -> Fault:
    return fault(Reason.INTERRUPTED, message, at=math.inf)


def _void(verdict: Verdict, why: str) -> Verdict:
    """Nothing that was timed can be trusted. What was paid for is still on record."""
    void = Verdict(
        faults=(_interruption(why),), reached=verdict.reached, complete=False, conclusive=False
    )
    if verdict.usage is None:
        return void
    usage = replace(verdict.usage, seconds=(), first_token_seconds=())
    return replace(void, usage=usage, details=verdict.details)
