"""`chat_page`: a canary prompt typed into a web page, judged like one sent to an API."""

from collections.abc import Iterator, Mapping

from pydantic import JsonValue

from watcher.kinds.chat_page.defects import defects, subjects, unobserved
from watcher.kinds.chat_page.evidence import ChatEvidence
from watcher.kinds.chat_page.judge import judge
from watcher.kinds.chat_page.settings import ChatProbe
from watcher.kinds.context import Context
from watcher.kinds.kind import Kind, Place
from watcher.kinds.llm.defects import judge_sample
from watcher.kinds.llm.reporting import measures, metrics, traits
from watcher.kinds.llm.unrelated import doubts
from watcher.model.traits import Trait


async def _observe(probe: ChatProbe, context: Context) -> ChatEvidence:
    from watcher.kinds.chat_page.observe import observe  # Playwright is slow to import

    return await observe(probe, context)


async def _recheck(
    probe: ChatProbe, context: Context, details: Mapping[str, JsonValue]
) -> ChatEvidence:
    from watcher.kinds.chat_page.observe import recheck

    return await recheck(probe, context, details)


def _exhibits(evidence: ChatEvidence) -> Iterator[tuple[str, bytes, bool]]:
    for number, turn in enumerate(evidence.turns, 1):
        yield from ((f"In answer {number}", data, True) for data in turn.answer.media)
    for turn in evidence.turns:
        yield from (("Already on the page", data, False) for data in turn.old_media)


KIND: Kind[ChatProbe, ChatEvidence] = Kind(
    settings=ChatProbe,
    evidence=ChatEvidence,
    observe=_observe,
    judge=judge,
    worst_case=lambda probe, _: probe.longest,
    defects=defects,
    subjects=subjects,
    unobserved=unobserved,
    judge_sample=judge_sample,
    recheck=_recheck,
    doubts=doubts,
    measures=measures,
    metrics=metrics,
    paid_requests_a_day=ChatProbe.paid_requests_a_day,
    exhibits=_exhibits,
    place=lambda probe, _: Place("Page", probe.url),
    wanted_media=lambda probe: probe.want.value if probe.want.is_media else None,
    pass_traits=Trait.ASKED,
    traits=traits,
)
