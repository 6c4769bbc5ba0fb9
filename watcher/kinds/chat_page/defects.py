"""Broken copies of a chat page's run, and what a stored one cannot say about new settings."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from watcher.checks.mutation.defect import Defect, Subject
from watcher.kinds.chat_page.evidence import ChatEvidence
from watcher.kinds.chat_page.settings import ChatProbe
from watcher.kinds.llm.answer import Answer
from watcher.kinds.llm.assessment import assess
from watcher.kinds.llm.defects import ASKED, answer_defects, answer_subjects
from watcher.model.evidence import Failure, Visit
from watcher.model.reasons import Reason
from watcher.settings.fingerprint import changed_since_run


def _answered(evidence: ChatEvidence, answer: Answer) -> ChatEvidence:
    *earlier, last = evidence.turns
    return replace(evidence, turns=(*earlier, replace(last, answer=answer)))


def subjects(probe: ChatProbe, evidence: ChatEvidence) -> Iterator[Subject[ChatEvidence]]:
    if not evidence.turns or evidence.turns[-1].answer.failure:
        return
    *earlier, last = evidence.turns

    def timed(visit: Visit) -> ChatEvidence:
        return replace(evidence, turns=(*earlier, replace(last, visit=visit)))

    if last.visit.replies:
        yield Subject(probe.expect, last.visit, timed, frozenset({"within"}))
    put = partial(_answered, evidence)
    yield from answer_subjects(probe, last.answer, last.old_media, last.visit, put)


def defects(probe: ChatProbe, evidence: ChatEvidence) -> Iterator[Defect[ChatEvidence]]:
    reason = Reason.NEEDS_HUMAN if probe.selectors.needs_human else Reason.COMPOSER_MISSING
    walled = replace(evidence, turns=(), held_back=Failure(reason, "the page asks for a login"))
    yield Defect("a login wall", walled, basic=True)
    *retried, last = evidence.turns
    places = [replace(each, probe=None if retried else probe) for each in subjects(probe, evidence)]
    put = partial(_answered, evidence)
    yield from answer_defects(probe, last.answer, last.old_media, places, put)


def unobserved(probe: ChatProbe, evidence: ChatEvidence, changed: Collection[str]) -> str | None:
    if why := changed_since_run(changed, *ASKED, "url", "choose", "menus", "selectors"):
        return why
    retried = evidence.turns[:-1]
    needless = any(not assess(probe, t.answer, t.old_media, t.visit).faults for t in retried)
    if needless or len(retried) > probe.retries:
        return "the run retried an answer that would not be retried today"
    return None
