"""What a probe that asks a model adds to /metrics and to the review."""

from collections.abc import Iterator

from watcher.kinds.kind import Series
from watcher.kinds.llm.settings import LlmProbe
from watcher.model.traits import Record, Trait
from watcher.monitoring.state import ProbeState


def metrics(probe: LlmProbe, state: ProbeState) -> Iterator[Series]:
    usage = state.usage
    yield Series("generation_requests", usage.requests)
    yield Series("generation_retries", usage.retries)
    for repair, count in ({each.value: 0 for each in probe.repair} | usage.repairs).items():
        yield Series("generation_repairs", count, {"repair": repair})
    yield Series("generation_tokens", usage.input_tokens, {"direction": "input"})
    yield Series("generation_tokens", usage.output_tokens, {"direction": "output"})
    yield Series("generation_duration_seconds", usage.seconds)
    yield Series("generation_first_token_seconds", usage.first_token_seconds)


def traits(record: Record) -> int:
    if not (attempts := record.get("attempts")):
        return 0
    found = Trait.ASKED
    if len(attempts) > len({each["sample"] for each in attempts}):
        found |= Trait.RETRIED
    if record["repairs"]:
        found |= Trait.REPAIRED
    return found.value
