"""A create with `repeat`, which tests that a retry does not make a second object."""

from collections.abc import Iterator, Sequence

from watcher.base.fields import Found
from watcher.checks.expect import Expect, Finding, examine, faults_in, holds
from watcher.kinds.cycle.objects.layout import ObjectLayout
from watcher.kinds.cycle.script import CycleScript
from watcher.kinds.cycle.steps import CycleStep
from watcher.model.evidence import Visit
from watcher.transports.meaning import Meaning

REPEATED_CREATE = "create.repeat"
"""The name of each visit of a repeated create, apart from the one that the run goes on with."""
_ALREADY_UNDER_WAY = (409, 412, 425, 429)


def repeat_mistakes(probe: CycleScript, layout: ObjectLayout) -> Found:
    for name, step in probe.steps.items():
        for key in sorted(step.model_fields_set & {"repeat", "together"}):
            if name != "create":
                yield ("steps", name, key), f"only create can be repeated; remove it from {name}"
    create = probe.steps["create"]
    if create.together and create.repeat == 1:
        yield ("steps", "create", "together"), "is for a create that is repeated; add `repeat: 2`"
    elif create.together and create.transport.key != "url":
        yield ("steps", "create", "together"), "only HTTP requests can be sent at once; remove it"
    if create.repeat > 1:
        yield from counting_mistakes(probe, layout, "a repeated create")


def counting_mistakes(probe: CycleScript, layout: ObjectLayout, creator: str) -> Found:
    """Refuse a cycle whose `find` could not count the objects that its create makes."""
    example = 'find: {url: "/orders?search={{ marker }}", capture: {id: "$.items[*].id"}}'
    find = layout.readers.get("find")
    if find is None:
        problem = f"{creator} may make several objects, and only `find` can count them"
        yield ("steps",), f"{problem}; add a step like {example}"
    elif layout.source_of_every_id(find) is None:
        problem = "must capture the id of every match from JSON, so that copies can be counted"
        yield ("steps", "find", "capture"), f"{problem}; write the step like {example}"
    elif not {"create", "delete"} <= {p.write for p in probe.phases if "find" in p.readers}:
        problem = f"find counts the objects that {creator} makes"
        yield ("order",), f"{problem}; list it both directly after create and after delete"


def most_telling(create: CycleStep, visits: Sequence[Visit]) -> Visit:
    """Return the request that the run goes on with: a success, or else one that may have worked."""

    def how_telling(visit: Visit) -> tuple[bool, bool, bool, bool]:
        said = create.meaning(visit.reply)
        is_answered = not (visit.failure or said.is_error)
        fits = holds(create.expect, visit)
        return fits, is_answered, said is Meaning.CREATED, not said.is_rejection

    return max(visits, key=how_telling)


def examine_repeat(create: CycleStep, visit: Visit) -> Iterator[Finding]:
    """A repeat may succeed, or be told that the same request is already known. All else fails."""
    reply = None if visit.failure else visit.reply
    if reply and visit.exchanges[-1].request.is_http:
        is_expected = reply.status in _ALREADY_UNDER_WAY or create.expect.takes(reply)
    else:
        is_expected = create.meaning(reply).is_rejection
    if not is_expected:
        yield from (Finding(None, found) for found in faults_in(examine(Expect(), visit)))


def lacks_repeats(probe: CycleScript, visits: Sequence[Visit]) -> bool:
    """Return whether create was sent less often than `repeat` says, so that nothing is proven."""
    return sum(visit.step == REPEATED_CREATE for visit in visits) < probe.steps["create"].repeat - 1
