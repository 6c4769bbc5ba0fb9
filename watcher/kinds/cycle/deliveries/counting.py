"""Counts the messages in one read, and says when the counts so far decide the matter."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from watcher.base.text import shown
from watcher.checks.bounds import movable
from watcher.checks.captures import is_json
from watcher.checks.expect import Expect, examine, faults_in, undecided
from watcher.checks.mutation.defect import with_reply
from watcher.checks.reported_errors import reports_an_error
from watcher.kinds.cycle.caches import is_cached
from watcher.kinds.cycle.contents import outermost_lists
from watcher.kinds.cycle.deliveries.settings import Delivered
from watcher.kinds.cycle.rows import marked_leaves
from watcher.kinds.cycle.sightings import own_words
from watcher.kinds.cycle.steps import CycleStep
from watcher.model.evidence import Reply, Visit
from watcher.model.reasons import Reason
from watcher.model.verdict import Fault, fault
from watcher.transports.inbox import INBOX


@dataclass(frozen=True)
class Count:
    """What one read showed."""

    visit: Visit
    messages: int = 0
    """Those that hold the marker and fit `present`."""
    misfit: str | None = None
    """Why a message with the marker did not fit `present`."""
    error: Fault | None = None


class Standing(Enum):
    WAITING = auto()
    DELIVERED = auto()
    MISSING = auto()
    TOO_MANY = auto()
    UNKNOWN = auto()
    """The read that would have decided it failed."""


def count_in(reader: CycleStep, visit: Visit) -> Count:
    if errors := faults_in(examine(Expect(), visit)):
        return Count(visit, error=errors[0])
    words = own_words(visit)
    if reader.transport is INBOX:
        messages = [message for reply in visit.replies for message in _sent_in(reply, words)]
    elif problem := _why_it_is_no_list(visit):
        return Count(visit, error=fault(Reason.EXPECTATION_FAILED, visit.label + problem, visit))
    else:
        messages = [message for reply in visit.replies for message in _listed_in(reply, words)]
    if reader.present is None:
        return Count(visit, len(messages))
    alone = replace(visit, step="")
    findings = [examine(reader.present, with_reply(alone, message)) for message in messages]
    for unknown in filter(undecided, findings):
        return Count(visit, error=faults_in(unknown)[0])
    misfits = [faults[0].message for found in findings if (faults := faults_in(found))]
    return Count(visit, len(messages) - len(misfits), next(reversed(misfits), None))


def _why_it_is_no_list(visit: Visit) -> str | None:
    if is_cached(visit):
        return "the reply came from a cache, so it cannot show what has arrived"
    for reply in visit.replies:
        if not is_json(reply) or reports_an_error(reply):
            return f"the reply is not a list of messages in JSON: {shown(reply.quotable)}"
    return None


@movable
def _sent_in(request: Reply, words: Sequence[str]) -> list[Reply]:
    """Return the webhooks with the marker in one request. A JSON array is a batch of them."""
    if isinstance(request.json, list):
        return [replace(item, headers=request.headers) for item in _listed_in(request, words)]
    return [request] if any(map(request.mentions, words)) else []


@movable
def _listed_in(reply: Reply, words: Sequence[str]) -> list[Reply]:
    """Return the items with the marker of the list that has most, each as a reply of its own."""
    lists = outermost_lists(reply.json) if any(map(reply.mentions, words)) else ()
    marked = ([item for item in items if marked_leaves(item, words)] for items in lists)
    return [Reply(body=json.dumps(item).encode()) for item in max(marked, key=len, default=[])]


@dataclass(frozen=True)
class Tally:
    """The reads of one reader around one write. Times are seconds into the run."""

    wanted: Delivered
    before: Count
    acknowledged: float
    counts: Sequence[Count]

    def new_in(self, count: Count) -> int:
        return count.messages - self.before.messages

    @property
    def first_complete(self) -> Count | None:
        good = (count for count in self.counts if not count.error)
        return next((count for count in good if self.new_in(count) >= self.wanted.count), None)

    @property
    def deadline(self) -> float:
        """When the read that decides is due."""
        if complete := self.first_complete:
            return complete.visit.ended + self.wanted.hold
        return self.acknowledged + self.wanted.within

    @property
    def standing(self) -> Standing:
        """The standing after the last of `counts`."""
        last = self.counts[-1]
        is_due = last.visit.began >= self.deadline
        if last.error:
            is_lasting = last.error.reason in (Reason.PROBE_ERROR, Reason.AUTH_REJECTED)
            return Standing.UNKNOWN if is_due or is_lasting else Standing.WAITING
        if self.new_in(last) > self.wanted.count:
            return Standing.TOO_MANY
        if self.first_complete:
            return Standing.DELIVERED if is_due or not self.wanted.hold else Standing.WAITING
        return Standing.MISSING if is_due else Standing.WAITING
