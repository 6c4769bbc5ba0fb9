"""What the demo prints: one fault caught unasked, then each change of verdict."""

from watcher.base.spans import at_most
from watcher.cli.demo.trials import Catch, Trials
from watcher.cli.output import say, say_verdict
from watcher.config.loaded import Config
from watcher.model.reasons import Outcome
from watcher.model.run import Run
from watcher.monitoring.detection_time import total

_FIRST = "stale-read"


class Narrator:
    """The demo's voice in the terminal. It switches on one fault after the first pass."""

    def __init__(self, trials: Trials, config: Config, url: str) -> None:
        self._faults, self._trial = trials.faults, trials.by_fault[_FIRST]
        self._config, self._url = config, url
        self._last: dict[str, tuple[Outcome, str | None]] = {}
        self._explained = False

    def tell(self, run: Run) -> None:
        if not run.conclusive or (run.windows and run.outcome is Outcome.DEGRADED):
            return
        verdict = (run.outcome, run.reason)
        if verdict != self._last.get(run.probe, (Outcome.PASS, None)):
            say_verdict(run, with_id=False)
        self._last[run.probe] = verdict
        if run.probe != self._trial.case.probe:
            return
        if self._trial.since is None and run.outcome is Outcome.PASS:
            self._break_it(run)
        elif self._trial.catch and not self._explained:
            self._explained = True
            self._explain(run, self._trial.catch)

    def _break_it(self, run: Run) -> None:
        say()
        say("A cycle creates an article, reads it twice, deletes it, and reads again. All is well:")
        say_verdict(run, with_id=False)
        say("Now deletes stop clearing the cache. An uptime check stays green through that.")
        self._faults.switch(_FIRST, True)

    def _explain(self, run: Run, catch: Catch) -> None:
        bound = at_most(total(self._config.bound(self._config.probes[run.probe])))
        say(f"Caught after {catch.seconds:.1f} s, with a promised bound of {bound}. The evidence:")
        say(f"  {self._url}/runs/{catch.run_id}")
        say()
        say(f"Switch it off, and others on, at {self._url}/demo. Ctrl-C stops the demo.")
