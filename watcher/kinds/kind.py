"""`Kind`: all that the rest of the watcher knows of a kind of probe."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from pydantic import JsonValue

from watcher.checks.expect import Finding
from watcher.checks.mutation.defect import Defect, Subject
from watcher.kinds.context import Context, target_of
from watcher.model.debt import Debt
from watcher.model.drift import Measure
from watcher.model.evidence import Evidence, Visit
from watcher.model.reasons import Cause
from watcher.model.run import Run
from watcher.model.signals import Signal
from watcher.model.traits import Record
from watcher.model.verdict import Verdict
from watcher.monitoring.state import Histogram, ProbeState
from watcher.settings.controls import Sample
from watcher.settings.probe import Probe
from watcher.transports.settings import Step, Target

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
    revisits: str | None = None
    """What its later checks of old objects can and cannot reveal."""


class Series(NamedTuple):
    """One series of /metrics. Its family is listed in `reports/metrics.py`."""

    family: str
    value: float | Histogram
    labels: Mapping[str, str] = {}


class Place(NamedTuple):
    """Where a fault was seen, for a person to read."""

    label: str
    """What kind of place it is, such as `Request` or `Log file`."""
    text: str


class Tokens(NamedTuple):
    """What one request to a model costs."""

    input: int
    """An estimate, since each model counts in its own way."""
    output: int
    output_with_reasoning: int
    """The cap that applies if the model turns out to reason before it answers."""


def from_first_to_last(visits: Sequence[Visit]) -> float:
    return max(each.ended for each in visits) - min(each.began for each in visits)


def _empty(*_: object) -> tuple[()]:
    return ()


@dataclass(frozen=True, kw_only=True)
class Kind(Generic[P, E]):
    """One row of `KINDS`. Only `observe`, `recheck` and `sweep` may do I/O."""

    settings: type[P]
    evidence: type[E]
    observe: Callable[[P, Context], Awaitable[E]]
    judge: Callable[[P, E], Verdict]
    worst_case: Callable[[P, Mapping[str, Target]], float]
    """The longest that a run can take, in seconds."""
    next_look: Callable[[P, ProbeState, float], Look] | None = None
    """For a kind whose probes listen."""
    recheck: Callable[[P, Context, Mapping[str, JsonValue]], Awaitable[E]] | None = None
    """Reads again what an earlier run, with these details, left on the target."""
    sweep: Callable[[Debt, Probe | None, Context], Awaitable[Debt | None]] | None = None
    """Tries to settle a debt that one of its runs left."""
    keeps_objects: Callable[[P], bool] = lambda _: False
    """Whether a probe keeps objects on its target on purpose."""
    remembers_manual_runs: bool = False
    """Whether `watcher run` stores its memory. It must not if that holds what has been judged."""

    # For the self-test and replay.
    defects: Callable[[P, E], Iterable[Defect[E]]]
    """Broken copies of passing evidence."""
    subjects: Callable[[P, E], Iterable[Subject[E]]] = _empty
    """The replies and outputs that `expect` reads."""
    unobserved: Callable[[P, E, Collection[str]], str | None] = lambda *_: None
    """Why stored evidence cannot be judged, now that these keys of the settings have changed."""
    judge_sample: Callable[[P, Sample], Iterable[Finding]] | None = None
    """For a kind whose `controls` are samples."""
    controls_run: Callable[[E], Iterable[tuple[str, bool]]] | None = None
    """For a kind whose runs try its `controls`: each one's check, and whether it is a good one."""
    made_up: Callable[[P, float], E | None] | None = None
    """Passing evidence at this time, for a kind whose checks can be tried without a run."""

    # For drift.
    own_seconds: Callable[[Sequence[Visit]], float] | None = from_first_to_last
    """How long the target took. None where a run's time is the watcher's own."""
    measures: Callable[[Run], Iterable[Measure]] = _empty
    """What a run adds to the kind's own series, from nothing but its record."""

    # For reports and pages.
    place: Callable[[P, Mapping[str, Target]], Place] | None = None
    """What a probe is aimed at, for a kind that has no steps to show it."""
    doubts: Callable[[P, JsonValue], Doubts] | None = None
    """For coverage, from its memory."""
    misses_jobs: bool = False
    """Its runs count a job's misses, though it does not listen."""
    degrades_itself: bool = False
    """A run is degraded on its own script's word, which a broken script can give for ever."""
    metrics: Callable[[P, ProbeState], Iterable[Series]] = _empty
    paid_requests_a_day: Callable[[P, float], tuple[int, int | None]] = lambda *_: (0, None)
    """The most that a probe's schedule can send from this time on, and its budget."""
    tokens_in_a_request: Callable[[P], Tokens | None] = lambda _: None
    """For a probe whose requests the watcher words itself."""
    allowed_staleness: Callable[[P, str], float | None] = lambda *_: None
    """The seconds for which the reader of this name may be stale."""
    exhibits: Callable[[E], Iterable[tuple[str, bytes, bool]]] = _empty
    """The media that it keeps outside its visits: caption, data, and whether it is an answer."""
    wanted_media: Callable[[P], str | None] = lambda _: None
    """What a probe asks for, if that is an image or a video."""
    signals: Callable[[E], Iterable[Signal]] = _empty
    """What a job reported."""
    pass_traits: int = 0
    """The `Trait`s of every pass, whose record the review does not read."""
    traits: Callable[[Record], int] = lambda _: 0
    """The `Trait`s that the kind's own fields give any other run."""
    unmet_slots: Callable[[Record], Iterable[tuple[Cause, int, list[float]]]] = _empty
    """A job's slots that a run found unmet: the cause, how many, and the first of them."""


class NothingToRecheck(Exception):
    """The run left nothing on its target that could be read again."""


def longest_seconds(probe: Probe, steps: Iterable[Step], targets: Mapping[str, Target]) -> float:
    """The seconds that these steps can take, one after another."""
    steps = list(steps)
    deadlines = (s.requests * s.transport.deadlines(target_of(probe, s, targets)) for s in steps)
    lookups = sum(step.is_spread for step in steps)
    return probe.timeout * (sum(deadlines) + lookups)
