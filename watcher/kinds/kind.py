"""What a kind of probe consists of."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from watcher.core.evidence import Evidence
from watcher.core.probes import Probe
from watcher.core.state import ProbeState
from watcher.core.steps import Step
from watcher.core.targets import NO_TARGET, Target
from watcher.core.verdict import Verdict
from watcher.kinds.context import Context

P = TypeVar("P", bound=Probe)
E = TypeVar("E", bound=Evidence)


@dataclass(frozen=True)
class Look:
    """When a probe that waits for a job has to look next, if no ping comes."""

    due: float
    poll: float | None = None
    """Seconds between looks meanwhile, for signals that do not announce themselves."""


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
    next_look: Callable[[P, ProbeState, float], Look] | None = None
    """For a kind whose probes listen."""


def longest(probe: Probe, steps: Iterable[Step], targets: Mapping[str, Target]) -> float:
    """The seconds that these steps can take, one after another."""
    total = 0.0
    for step in steps:
        auth = targets.get(step.target or probe.target or "", NO_TARGET).auth
        # A login, a refused request, a second login and the request again.
        attempts = 4 if auth and (auth.oauth2 or auth.login) else 1
        total += probe.timeout * step.requests * attempts
    return total
