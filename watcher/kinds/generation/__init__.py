"""`generation`: a canary prompt to a model's API, and exactly why no good answer came back."""

from collections.abc import Mapping

from watcher.kinds.generation.defects import defects, subjects, unobserved
from watcher.kinds.generation.identity.asking import tokens_in_a_request
from watcher.kinds.generation.judge import judge
from watcher.kinds.generation.observe import observe, recheck
from watcher.kinds.generation.replies import MOST_DOWNLOADS, GenerationEvidence
from watcher.kinds.generation.settings import GenerationProbe
from watcher.kinds.kind import Kind, Place
from watcher.kinds.llm.defects import judge_sample
from watcher.kinds.llm.reporting import measures, metrics, traits
from watcher.kinds.llm.unrelated import doubts
from watcher.model.traits import Trait
from watcher.transports.http.transport import HTTP
from watcher.transports.mcp.transport import MCP
from watcher.transports.settings import NO_TARGET, Target


def worst_case(probe: GenerationProbe, targets: Mapping[str, Target]) -> float:
    # A job is polled until `timeout`, and its last poll can take as long again.
    requests = (2 if probe.dialect.job_path else 1) + (MOST_DOWNLOADS if probe.want.is_media else 0)
    deadlines = HTTP.deadlines(probe.carrier(targets))
    listing = MCP.deadlines(targets[probe.tools_from]) if probe.tools_from else 0
    return (probe.requests_in_a_run * requests * deadlines + listing) * probe.timeout


def _place(probe: GenerationProbe, targets: Mapping[str, Target]) -> Place:
    base_url = probe.base_url or targets.get(probe.target or "", NO_TARGET).base_url
    return Place("Model", f"{probe.model} at {base_url or probe.api}")


KIND = Kind(
    settings=GenerationProbe,
    evidence=GenerationEvidence,
    observe=observe,
    judge=judge,
    worst_case=worst_case,
    recheck=recheck,
    defects=defects,
    subjects=subjects,
    unobserved=unobserved,
    judge_sample=judge_sample,
    doubts=doubts,
    remembers_manual_runs=True,
    tokens_in_a_request=tokens_in_a_request,
    measures=measures,
    metrics=metrics,
    paid_requests_a_day=GenerationProbe.paid_requests_a_day,
    exhibits=lambda evidence: [("Sent with the prompt", data, False) for data in evidence.inputs],
    wanted_media=lambda probe: probe.want.value if probe.want.is_media else None,
    place=_place,
    pass_traits=Trait.ASKED,
    traits=traits,
)
