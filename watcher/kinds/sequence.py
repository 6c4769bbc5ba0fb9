"""Steps run in order and judged one by one: all of `http` and `flow`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from pydantic import Field, JsonValue

from watcher.base.text import counted
from watcher.base.time import spoken
from watcher.checks.expect import Finding, faults_in
from watcher.checks.mutation.defect import Defect, Subject, with_visit
from watcher.checks.mutation.from_expect import request_defects
from watcher.kinds.context import Context, Interrupted, accepted, captures_of, fresh_values, unique
from watcher.kinds.kind import Kind, longest_seconds
from watcher.kinds.polling import (
    Polled,
    Progress,
    Write,
    done_of,
    examine_step,
    expectations,
    poll,
    progress,
    with_done,
)
from watcher.model.evidence import Evidence, Role, Visit, answer_in
from watcher.model.verdict import Verdict, furthest
from watcher.settings.controls import Sampled, at_its_step
from watcher.settings.probe import Probe
from watcher.settings.step import RESERVED_NAMES
from watcher.transports.settings import Step, Target

P = TypeVar("P", bound=Sampled)


class FlowStep(Polled, Write):
    always: bool = Field(False, description="Clean-up: runs even after the flow has stopped.")


def _is_clean_up(step: Step) -> bool:
    return isinstance(step, FlowStep) and step.always


async def observe(probe: Probe, steps: Mapping[str, Step], context: Context) -> Evidence:
    values: dict[str, JsonValue] = {**fresh_values()}
    stopped = False
    for name, step in steps.items():
        if _is_clean_up(step):
            if step.needs <= values.keys() and (context.visits or not context.stopping):
                with suppress(Interrupted):  # a shutdown waits for no `done`
                    await _perform(probe, name, step, values, context)
        elif not stopped and step.uses <= values.keys():
            try:
                context.proceed()
                if step.is_safe:
                    async with context.interruptible():
                        stopped = await _perform(probe, name, step, values, context)
                else:
                    stopped = await _perform(probe, name, step, values, context)
            except Interrupted:
                stopped = True
    if context.stopping and not context.visits:
        context.interrupted = True
    return Evidence(visits=tuple(context.visits))


async def _perform(
    probe: Probe, name: str, step: Step, values: dict[str, JsonValue], context: Context
) -> bool:
    """Whether the flow stops here."""
    if not step.is_safe and "revision" in step.needs:
        values["revision"] = unique("rev")

    async def ask(address: str | None) -> Visit:
        send = partial(context.visit, probe, name, step, values, address=address)
        polled = isinstance(step, Polled) and step.until and step
        return await (poll(context, polled, send) if polled else send())

    visits = await context.at_each_address(probe, step, values, ask)
    visit = _leading(step, visits)
    for stale_name in step.capture:
        values.pop(stale_name, None)
    values |= captures_of(step, visit).values
    done = step.done if isinstance(step, Write) else None
    if done and accepted(step, visit) and done.uses <= values.keys():
        return await _perform(probe, done_of(name), done, values, context)
    return _stops(step, visit)


def _leading(step: Step, visits: list[Visit]) -> Visit:
    """Of a step's visits at its addresses, the one by which the flow goes on: the best."""
    if len(visits) == 1:
        return visits[0]
    return min(visits, key=lambda v: (_stops(step, v), not accepted(step, v), v.address))


def _by_step(evidence: Evidence) -> dict[str, list[Visit]]:
    found = defaultdict(list)
    for visit in _listed(evidence):
        found[visit.step].append(visit)
    return found


def _stops(step: Step, visit: Visit) -> bool:
    """What follows a step without a reply, or a wait in vain, would only fail for that reason."""
    return visit.failure is not None or progress(step, visit) is not Progress.DONE


def _listed(evidence: Evidence) -> list[Visit]:
    return [visit for visit in evidence.visits if visit.role is Role.LISTED]


def judge(steps: Mapping[str, Step], evidence: Evidence) -> Verdict:
    findings: list[Finding] = []
    steps, visits = dict(with_done(steps)), _listed(evidence)
    for visit in visits:
        step = steps[visit.step]
        findings += examine_step(step, visit)
        if progress(step, visit) is Progress.DONE:
            findings += captures_of(step, visit).findings
    faults = tuple(faults_in(findings))
    complete = len({v.step for v in visits}) == len(steps) and not any(v.failure for v in visits)
    stated = any(each.stated for step in steps.values() for each in expectations(step))
    return Verdict(
        faults=faults,
        checks=tuple(each.check for each in findings if each.check),
        reached=furthest(evidence.visits, verified=stated and complete and not faults),
        remark=_remark(evidence),
        complete=complete,
    )


def subjects(steps: Mapping[str, Step], evidence: Evidence) -> Iterator[Subject[Evidence]]:
    steps = dict(with_done(steps))
    for name, visits in _by_step(evidence).items():
        visit = _leading(steps[name], visits)
        for expect in () if visit.failure else expectations(steps[name]):
            yield Subject(expect, visit, partial(with_visit, evidence, visit))


def defects(
    steps: Mapping[str, Step], evidence: Evidence, only: Callable[[str, Step], Probe]
) -> Iterator[Defect[Evidence]]:
    """No step's verdict rests on another's visit, so each is damaged and judged alone."""
    named = dict(with_done(steps))
    for subject in subjects(steps, evidence):
        visit, step = subject.visit, named[subject.visit.step]
        put = partial(with_visit, replace(evidence, visits=(visit,)), visit)
        alone = replace(subject, put=put, probe=only(visit.step, step))
        yield from request_defects(alone, step.transport.error)


def unobserved(
    steps: Mapping[str, Step], evidence: Evidence, changed: Collection[str]
) -> str | None:
    """A step that was not run, unless today's run would have left it out too."""
    visits = _by_step(evidence)
    known, stopped = set(RESERVED_NAMES), False
    for name, step in with_done(steps):
        if name in visits:
            visit = _leading(step, visits[name])
            if "steps" in changed and any(
                progress(step, v) is Progress.PENDING for v in visits[name]
            ):
                return f"{name} was not polled as today's `until` asks"
            known.difference_update(step.capture)
            known.update(captures_of(step, visit).values)
            stopped |= _stops(step, visit)
        elif "steps" in changed and step.names() <= known and (_is_clean_up(step) or not stopped):
            return f"the step {name} was not run"
    return None


def _remark(evidence: Evidence) -> str:
    visits = evidence.visits
    took = spoken(sum(visit.ended - visit.began for visit in visits))
    if any(visit.role is Role.POLL or visit.address for visit in visits):
        took = spoken(max(each.ended for each in visits) - min(each.began for each in visits))
    if addresses := {each.address for each in visits if each.address}:
        took += f", at {counted(len(addresses), 'address', 'addresses')}"
    if len(evidence.visits) == 1 and evidence.visits[0].reply:
        last = evidence.visits[0].exchanges[-1]
        what = "status" if last.request.is_http else last.request.url
        return f"{what} {answer_in(last)} in {took}"
    return f"{counted(len(_by_step(evidence)), 'step')} in {took}"


def kind(
    settings: type[P],
    steps_of: Callable[[P], Mapping[str, Step]],
    with_only: Callable[[P, str, Step], P] = lambda probe, *_: probe,
) -> Kind[P, Evidence]:
    """`with_only` gives the probe with one of its steps and no other."""

    def worst_case(probe: P, targets: Mapping[str, Target]) -> float:
        steps = (step for _, step in with_done(steps_of(probe)))
        return longest_seconds(probe, steps, targets) + probe.watch_seconds

    return Kind(
        settings=settings,
        evidence=Evidence,
        observe=lambda probe, context: observe(probe, steps_of(probe), context),
        judge=lambda probe, evidence: judge(steps_of(probe), evidence),
        worst_case=worst_case,
        defects=lambda probe, evidence: defects(
            steps_of(probe), evidence, partial(with_only, probe)
        ),
        subjects=lambda probe, evidence: subjects(steps_of(probe), evidence),
        unobserved=lambda probe, evidence, changed: unobserved(steps_of(probe), evidence, changed),
        judge_sample=at_its_step,
    )
