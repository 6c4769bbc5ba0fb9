"""Steps run in order and judged one by one: all of `http` and `flow`."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial

from pydantic import Field, JsonValue

from watcher.core.durations import spoken
from watcher.core.evidence import NOT_HTTP, Evidence, answer_in
from watcher.core.expect import Finding, examine
from watcher.core.probes import Probe
from watcher.core.steps import RESERVED_NAMES, Step
from watcher.core.verdict import Verdict, furthest
from watcher.kinds.context import Context, Interrupted, captures_of, fresh_values, unique
from watcher.kinds.proving.breaking import of_a_request
from watcher.kinds.proving.defect import Defect, Subject, with_visit


class FlowStep(Step):
    always: bool = Field(False, description="Clean-up: runs even after the flow has stopped.")


def _is_clean_up(step: Step) -> bool:
    return isinstance(step, FlowStep) and step.always


async def observe(probe: Probe, steps: Mapping[str, Step], context: Context) -> Evidence:
    values: dict[str, JsonValue] = {**fresh_values()}
    stopped = False
    for name, step in steps.items():
        if _is_clean_up(step):
            if step.needs <= values.keys() and (context.visits or not context.stopping):
                await _perform(probe, name, step, values, context)
        elif not stopped and step.uses <= values.keys():
            try:
                context.proceed()
                if step.is_safe:
                    async with context.interruptible():
                        await _perform(probe, name, step, values, context)
                else:
                    await _perform(probe, name, step, values, context)
                stopped = context.visits[-1].failure is not None
            except Interrupted:
                stopped = True
    if context.stopping and not context.visits:
        context.interrupted = True
    return Evidence(visits=tuple(context.visits))


async def _perform(
    probe: Probe, name: str, step: Step, values: dict[str, JsonValue], context: Context
) -> None:
    if not step.is_safe and "revision" in step.needs:
        values["revision"] = unique("rev")
    visit = await context.visit(probe, name, step, values)
    for stale_name in step.capture:
        values.pop(stale_name, None)
    values |= captures_of(step, visit).values


def judge(steps: Mapping[str, Step], evidence: Evidence) -> Verdict:
    findings: list[Finding] = []
    for visit in evidence.visits:
        step = steps[visit.step]
        findings += examine(step.expect, visit) + captures_of(step, visit).findings
    faults = tuple(each.fault for each in findings if each.fault)
    complete = len(evidence.visits) == len(steps) and not any(v.failure for v in evidence.visits)
    stated = any(step.expect.stated for step in steps.values())
    return Verdict(
        faults=faults,
        checks=tuple(each.check for each in findings if each.check),
        reached=furthest(evidence.visits, verified=stated and complete and not faults),
        remark=_remark(evidence),
        complete=complete,
    )


def subjects(steps: Mapping[str, Step], evidence: Evidence) -> Iterator[Subject[Evidence]]:
    for visit in (each for each in evidence.visits if not each.failure):
        yield Subject(steps[visit.step].expect, visit, partial(with_visit, evidence, visit))


def defects(steps: Mapping[str, Step], evidence: Evidence) -> Iterator[Defect[Evidence]]:
    for subject in subjects(steps, evidence):
        yield from of_a_request(subject, tool=bool(steps[subject.visit.step].tool))


def unobserved(
    steps: Mapping[str, Step], evidence: Evidence, changed: Collection[str]
) -> str | None:
    """A step that was not run, unless today's run would have left it out too."""
    visits = {visit.step: visit for visit in evidence.visits}
    known, stopped = set(RESERVED_NAMES), False
    for name, step in steps.items():
        if visit := visits.get(name):
            known = known - step.capture.keys() | captures_of(step, visit).values.keys()
            stopped |= visit.failure is not None
        elif "steps" in changed and step.names() <= known and (_is_clean_up(step) or not stopped):
            return f"the step {name} was not run"
    return None


def _remark(evidence: Evidence) -> str:
    took = spoken(sum(visit.ended - visit.began for visit in evidence.visits))
    if len(evidence.visits) == 1 and evidence.visits[0].reply:
        last = evidence.visits[0].exchanges[-1]
        what = last.request.url if last.request.method in NOT_HTTP else "status"
        return f"{what} {answer_in(last)} in {took}"
    return f"{len(evidence.visits)} steps in {took}"
