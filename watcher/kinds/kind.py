"""What a kind of probe consists of."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import JsonValue

from watcher.checks.expect import Finding
from watcher.checks.mutation.defect import Defect, Subject
from watcher.kinds.context import Context
from watcher.model.evidence import Evidence
from watcher.model.verdict import Verdict
from watcher.monitoring.state import ProbeState
from watcher.settings.controls import Sample
from watcher.settings.probe import Probe
from watcher.transports.settings import NO_TARGET, Step, Target

P = TypeVar("P", bound=Probe)
E = TypeVar("E", bound=Evidence)


@dataclass(frozen=True)
class Look:
    """When a probe that waits for a job has to look next, if no ping comes."""

    due: float
    poll: float | None = None
    """Seconds between looks meanwhile, for signals that do not announce themselves."""


@dataclass(frozen=True)
class Doubts:
    """What a probe's runs have shown of its own reach."""

    unproven: str | None = None
    """Why a part of it would notice nothing."""
    warning: str | None = None


@dataclass(frozen=True)
class Kind(Generic[P, E]):
    settings: type[P]
    evidence: type[E]
    observe: Callable[[P, Context], Awaitable[E]]
    """Does the I/O."""
    judge: Callable[[P, E], Verdict]
    """Pure."""
    worst_case: Callable[[P, Mapping[str, Target]], float]
    """The longest that a run can take, in seconds."""
    defects: Callable[[P, E], Iterable[Defect[E]]]
    """Broken copies of passing evidence, for the self-test. Pure, like the next four."""
    subjects: Callable[[P, E], Iterable[Subject[E]]] = lambda *_: ()
    """The replies and outputs that `expect` reads."""
    unobserved: Callable[[P, E, Collection[str]], str | None] = lambda *_: None
    """Why stored evidence cannot be judged, now that these keys of the settings have changed."""
    judge_sample: Callable[[P, Sample], Iterable[Finding]] | None = None
    """For a kind whose `controls` are samples."""
    made_up: Callable[[P, float], E | None] | None = None
    """Passing evidence at this time, for a kind whose checks can be tried without a run."""
    next_look: Callable[[P, ProbeState, float], Look] | None = None
    """For a kind whose probes listen."""
    recheck: Callable[[P, Context, Mapping[str, JsonValue]], Awaitable[E]] | None = None
    """Reads again what an earlier run, with these details, left on the target."""
    doubts: Callable[[P, JsonValue], Doubts] | None = None
    """For coverage, from its memory. A run by hand adds to the memory of such a kind too."""
    slow_to_judge: bool = False
    """Judging may take long enough to hold up other probes."""


class NothingToRecheck(Exception):
    pass


def longest_seconds(probe: Probe, steps: Iterable[Step], targets: Mapping[str, Target]) -> float:
    """The seconds that these steps can take, one after another."""
    return sum(
        probe.timeout
        * step.requests
        * step.transport.deadlines(targets.get(step.target or probe.target or "", NO_TARGET))
        for step in steps
    )
