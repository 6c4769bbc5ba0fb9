"""A command's verdict: what the checker said, and whether it can be believed."""

import re
from dataclasses import replace

from pydantic import JsonValue

from watcher.base.text import clip, shown
from watcher.base.time import spoken
from watcher.checks.expect import examine
from watcher.kinds.command.evidence import CommandEvidence, Execution
from watcher.kinds.command.settings import CommandProbe
from watcher.model.evidence import Visit
from watcher.model.reasons import Reason
from watcher.model.verdict import Check, Fault, Verdict, fault, furthest
from watcher.transports.process import MAX_OUTPUT, ProcessEnding

# Python and Node exit with 1 on an uncaught error, which must not count as a mere warning.
_CRASH = re.compile(
    r"^[ +]*(Exception Group )?Traceback \(most recent call last\):$"
    r"|^(Syntax|Indentation|Tab)Error: |: No module named \S+$|^Node\.js v\d",
    re.MULTILINE,
)
_REWRITTEN = (
    "changed while it ran: "
    "a checker that rewrites itself proves nothing; restore it and make it read-only"
)


def judge(probe: CommandProbe, evidence: CommandEvidence) -> Verdict:
    if evidence.trouble:
        return Verdict(faults=(fault(Reason.PROBE_ERROR, evidence.trouble),), complete=False)
    ran = list(zip(evidence.executions, evidence.visits, strict=True))
    controls = [(each, *_control(probe, each, v)) for each, v in ran if each.good is not None]
    doubts = [fault(Reason.CONTROL_FAILED, f"{name} {_REWRITTEN}") for name in evidence.rewritten]
    doubts += [found for _, _, found in controls if found]
    execution, visit = next(((e, v) for e, v in ran if e.good is None), (None, None))
    said = _verdict_of(probe, execution, visit) if execution and visit else Verdict(complete=False)
    # The red of a checker that rejects a good sample says as little as its green.
    cries_wolf = any(each.good and found for each, _, found in controls)
    faults = (*doubts, *(() if cries_wolf else said.faults))
    # Controls run before the check, so if it ran, none that was due was left out.
    proven = execution is not None and not doubts
    memory = evidence.current if proven else replace(evidence.current, proven=None)
    changed = evidence.remembered.checker not in (None, evidence.current.checker)
    details: dict[str, JsonValue] = {
        "script_hash": evidence.hashes.get(probe.checker.script or probe.command[0]),
        "hashes": [{"file": name, "sha256": each} for name, each in evidence.hashes.items()],
        "script_changed": changed or bool(evidence.rewritten),
        "controls_run": len(controls),
        "exit_status": execution.status if execution else None,
        "output": clip(_stdout(visit), 2000) if visit else "",
        "stderr": clip(execution.stderr.strip(), 2000) if execution else "",
    }
    notes = []
    if changed:
        unguarded = "" if probe.controls.bad else ", and no bad control shows that it can fail"
        notes.append(f"the checker has changed since the last run{unguarded}")
    return Verdict(
        faults=faults,
        checks=(*(check for _, check, _ in controls), *said.checks),
        reached=furthest(evidence.visits, verified=said.complete and not faults),
        remark=said.remark,
        complete=said.complete and not doubts,
        details=details,
        notes=tuple(notes),
        memory=memory.dump(),
    )


def _stdout(visit: Visit) -> str:
    return visit.reply.text.strip() if visit.reply else ""


def _no_verdict(probe: CommandProbe, execution: Execution) -> tuple[Reason, str] | None:
    status, stderr = execution.status, execution.stderr.strip()
    last_words = f": {shown(stderr.splitlines()[-1])}" if stderr else ""
    match execution.ending:
        case ProcessEnding.NOT_STARTED:
            advice = "check that it is executable and that its #! line is right"
            return Reason.PROBE_ERROR, f"could not be started ({stderr}); {advice}"
        case ProcessEnding.TIMED_OUT:
            return Reason.TIMEOUT, f"was killed after its timeout of {spoken(probe.timeout)}"
        case ProcessEnding.FLOODED:
            limit = f"{MAX_OUTPUT // 10**6} MB"
            return Reason.TOO_LARGE, f"printed more than the limit of {limit}; make it print less"
    if status is not None and status < 0:
        return Reason.PROBE_ERROR, f"was ended by signal {-status}{last_words}"
    if status == 1 and _CRASH.search(stderr):
        return Reason.PROBE_ERROR, f"crashed{last_words}"
    if status not in (0, 1, 2):
        return Reason.PROBE_ERROR, f"exited with {status} (expected 0, 1 or 2){last_words}"
    return None


def _verdict_of(probe: CommandProbe, execution: Execution, visit: Visit) -> Verdict:
    """What one execution would mean, if the checker can be believed."""
    name, output = probe.checker.script or probe.command[0], _stdout(visit)
    if problem := _no_verdict(probe, execution):
        printed = f"; it printed {shown(output)}" if output else ""
        found = fault(problem[0], f"{name} {problem[1]}{printed}", visit)
        return Verdict(faults=(found,), complete=False)
    status, words = execution.status, output or execution.stderr.strip()
    remark = f"{name} exited with {status}" + (f": {shown(words)}" if words else "")
    faults = [fault(Reason.EXPECTATION_FAILED, remark, visit, fails=status == 2)] if status else []
    findings = examine(probe.expect, visit, any_status=True)
    faults += [each.fault for each in findings if each.fault]
    checks = [Check("exit status", status == 0, 0, status)]
    checks += [each.check for each in findings if each.check]
    return Verdict(faults=tuple(faults), checks=tuple(checks), remark=remark)


def _control(probe: CommandProbe, execution: Execution, visit: Visit) -> tuple[Check, Fault | None]:
    said = _verdict_of(probe, execution, replace(visit, step=""))
    # `within` is about the real target, so a slow control is neither wrong nor caught.
    faults = [each for each in said.faults if each.reason != Reason.TOO_SLOW]
    if execution.good:
        expected, ok = "a pass", not faults
    else:
        # Status 1 with no output is how most programs die, and no output fails any `expect`.
        spoke = said.complete and (execution.status != 1 or bool(_stdout(visit)))
        caught = any(each.fails and each.reason == Reason.EXPECTATION_FAILED for each in faults)
        expected, ok = "status 2, or output that fails `expect`", spoke and caught
    seen = faults[0].message if faults else said.remark
    check = Check(visit.step, ok, expected, seen)
    if ok:
        return check, None
    line = clip(visit.exchanges[0].request.url)
    advice = "repair the checker or the sample; until then its green does not count"
    message = f"{visit.step} ({line}) came out wrong: {seen} (expected {expected}); {advice}"
    # It has no visit, so that no `classify` rule can move it out of the probe layer.
    return check, fault(Reason.CONTROL_FAILED, message, at=visit.began)
