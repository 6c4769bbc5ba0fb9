"""When each fault of the demo was switched on, and the run that caught it."""

import time
from dataclasses import dataclass

from watcher.demo.cases import CASES, Case
from watcher.demo.faults import Faults
from watcher.model.reasons import Outcome
from watcher.model.run import RecordedFault, Run


@dataclass(frozen=True)
class Catch:
    """The first run that saw a fault."""

    run_id: str
    fault: RecordedFault
    seconds: float
    """From the switch until the run was stored."""


@dataclass
class FaultTrial:
    """One fault, from the last time that it was switched on."""

    case: Case
    on: bool = False
    since: float | None = None
    """When it was last switched on."""
    catch: Catch | None = None
    passed_since: bool = False
    """Its probe has passed since it was switched off, so a failure now is some other fault's."""

    def begin(self) -> None:
        if not self.on:
            self.on, self.since, self.catch, self.passed_since = True, time.time(), None, False

    def end(self) -> None:
        self.on = False


class Trials:
    """A trial for each fault. It listens to the switches, which the site also offers over HTTP."""

    def __init__(self, faults: Faults) -> None:
        self.faults = faults
        self.by_fault = {case.fault: FaultTrial(case) for case in CASES}
        for name, trial in self.by_fault.items():
            faults.when_switched_on(name, trial.begin)
            faults.when_switched_off(name, trial.end)

    def add_run(self, run: Run) -> None:
        for trial in self.by_fault.values():
            if trial.case.probe != run.probe or trial.since is None:
                continue
            if trial.catch:
                trial.passed_since |= run.outcome is Outcome.PASS and not trial.on
                continue
            for fault in run.faults:
                if fault.fails and trial.case.words in fault.message:
                    trial.catch = Catch(run.id, fault, time.time() - trial.since)
                    break
