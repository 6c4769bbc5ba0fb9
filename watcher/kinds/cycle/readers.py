"""The readers that can be asked about an object, and what one of them answered."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from watcher.base.templates import as_text, names_in
from watcher.base.text import shown
from watcher.checks.captures import is_json
from watcher.checks.expect import holds
from watcher.checks.statuses import describe_status
from watcher.kinds.context import target_of
from watcher.kinds.cycle.caches import is_cached, revalidating
from watcher.kinds.cycle.contents import (
    holds_an_object,
    is_a_count,
    is_page,
    lists_another_as,
    lists_others,
    names_another,
)
from watcher.kinds.cycle.settings import WRITES, CycleProbe, CycleStep
from watcher.kinds.cycle.sightings import (
    Seen,
    Sighting,
    answered_gone,
    marker_of,
    own_words,
    shows_marker,
)
from watcher.model.evidence import Visit
from watcher.transports.base import Verb
from watcher.transports.settings import Step, Target


@dataclass(frozen=True)
class Reader:
    name: str
    step: CycleStep
    target: str | None
    ids: frozenset[str]
    """The ids by which it asks."""
    declared: bool = True
    """False for a GET of a write's own URL, which the target may not offer."""
    elsewhere: bool = False
    """It is no source, and reads another system than the writes go to: a replica or a cache."""

    @property
    def direct(self) -> bool:
        """It asks for the one object, and not for a list or a search."""
        return bool(self.ids) or "marker" in names_in(self.step.path)

    @property
    def lookup(self) -> bool:
        """It asks for the marker, so it would meet the object under any id."""
        return self.name == "find" or (not self.ids and "marker" in self.step.content_names)


def own_url(write: Step) -> CycleStep | None:
    """A read of a write's URL. None where that may be an action, which a read could set off."""
    keys = write.transport.read_at(write) if write.verb in (Verb.CHANGE, Verb.REMOVE) else None
    return CycleStep.model_construct(**keys) if keys else None


def own_url_of(name: str, write: Step) -> str:
    return f"{name}.{write.transport.key}"


def readers_of(probe: CycleProbe, targets: Mapping[str, Target]) -> dict[str, Reader]:
    """Direct ones first, so that a list's reply can vouch for the 404 before it."""
    steps = {
        name: step
        for name, step in probe.steps.items()
        if name not in WRITES and step.shows != "never" and probe.is_repeatable(name)
        if name in probe.sequence or name == "find" or step.source
    }
    for name in (name for name in ("delete", "update") if name in probe.sequence):
        write = probe.steps[name]
        own = own_url(write) if write.url_names & {"marker", *probe.ids_of(name)} else None
        if own and not any(same_url(probe, own, step) for step in steps.values()):
            steps[own_url_of(name, write)] = own

    def system(step: Step) -> list[object]:
        target = target_of(probe, step, targets)
        return [(key, getattr(target, key)) for key in step.transport.system]

    homes = [system(probe.steps[name]) for name in ("create", "delete")]
    readers = (
        Reader(
            name,
            step,
            step.target or probe.target,
            probe.ids & step.content_names,
            declared=name in probe.steps,
            elsewhere=not step.source and system(step) not in homes,
        )
        for name, step in steps.items()
    )
    return {each.name: each for each in sorted(readers, key=lambda each: not each.direct)}


def collection_of(probe: CycleProbe, reader: Reader) -> CycleStep | None:
    """A GET of the folder in which a reader asks for the object."""
    step, parts = reader.step, reader.step.path.split("/")
    own = {"marker", *reader.ids}
    naming = [index for index, part in enumerate(parts) if own.intersection(names_in(part))]
    if not naming or not naming[0]:
        return None
    folder, posted = "/".join(parts[: naming[0]]), probe.steps["create"].path
    url = posted if posted.rstrip("/") == folder else f"{folder}/"
    keys = step.transport.read_at(step, url)
    return revalidating(CycleStep.model_construct(**keys)) if keys else None


def same_url(probe: CycleProbe, write: Step, read: Step) -> bool:
    def place(step: Step) -> object:
        path = step.path.replace(" ", "").strip("/")
        return step.target or probe.target, step.auth, path, step.url_names & {"marker", *probe.ids}

    return read.verb is Verb.FETCH and not read.is_spread and place(read) == place(write)


def describe(visit: Visit) -> str:
    if visit.failure:
        return visit.failure.message
    reply = visit.replies[-1]
    has_no_status = reply.ok and not visit.exchanges[-1].request.is_http
    return f"the reply {shown(reply.text)}" if has_no_status else describe_status(reply)


@dataclass(frozen=True)
class ReaderAnswer:
    reader: Reader
    visit: Visit
    sighting: Sighting
    past_caches: bool = False
    """It was read at a URL that no cache had seen."""
    disputed: bool = False
    """It shows the object, though a read of it past caches just did not."""

    @property
    def name(self) -> str:
        return self.reader.name

    @property
    def shows(self) -> bool:
        return self.sighting.shows_object

    @property
    def absent(self) -> bool:
        return self.sighting.seen is Seen.ABSENT

    @property
    def gone(self) -> bool:
        return answered_gone(self.reader.step, self.visit)

    @property
    def cached(self) -> bool:
        return is_cached(self.visit)

    @property
    def is_search(self) -> bool:
        """It would have met the object under any id, had there been one."""
        return self.reader.lookup and (self.reader.declared or self.sighting.firm)

    @property
    def proves_id(self) -> bool:
        """A read by the id gave the marker, and not as part of a list that ignores the id."""
        if not self.reader.ids or self.absent or not shows_marker(self.visit) or self.foreign:
            return False
        words = own_words(self.visit)
        echoed = "marker" in self.reader.step.content_names
        return (self.shows or not echoed) and not any(
            lists_others(reply, words, echoed=echoed) for reply in self.visit.replies
        )

    @property
    def proves_id_firmly(self) -> bool:
        """In text, the marker may stand in a box of the latest objects, beside another's."""
        return self.proves_id and is_json(self.visit.replies[0])

    def lists_another_as(self, ids: Iterable[str]) -> bool:
        values, marker = _texts(self.visit, ids), marker_of(self.visit)
        return any(lists_another_as(reply, values, marker) for reply in self.visit.replies)

    @property
    def foreign(self) -> bool:
        """A read by the id gave some other object."""
        visit, absent = self.visit, self.reader.step.absent
        if not self.reader.ids or visit.failure:
            return False
        if shows_marker(visit):
            return names_another(visit.replies[0], _texts(visit, self.reader.ids), own_words(visit))
        if absent and holds(absent, visit):
            return False
        if self.reader.step.present and all(map(is_a_count, visit.replies)):
            return False
        return any(reply.ok and holds_an_object(reply) for reply in visit.replies)

    @property
    def other_object(self) -> str:
        """What a `foreign` answer gave, in words."""
        page = ", or to an error page" if is_page(self.visit.replies[-1]) else ""
        return f"another object{page} ({self.name} gave {describe(self.visit)})"


def _texts(visit: Visit, names: Iterable[str]) -> set[str]:
    return {as_text(visit.values[name]) for name in names if name in visit.values}
