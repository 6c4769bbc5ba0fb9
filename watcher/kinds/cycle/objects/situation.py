"""`Situation`: the facts about one object on which the rules of clean-up decide."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from hashlib import sha256

from pydantic import JsonValue

from watcher.kinds.cycle.objects.layout import ObjectLayout, Reader
from watcher.kinds.cycle.replies import Reading
from watcher.model.debt import ObjectRecord, WriteResult


@dataclass(frozen=True)
class FilterTest:
    """What a read of a write's exact URL showed, just before the write."""

    reading: Reading
    selects_one_object: bool
    """It showed one object, which has our marker. With another value it did not show that."""
    at: float
    """When the test ended."""


@dataclass(frozen=True, kw_only=True)
class Situation:
    """All that is known about one object at one moment."""

    layout: ObjectLayout
    record: ObjectRecord
    values: Mapping[str, JsonValue]
    our_id: str | None
    """The object's id as a list would show it, if the id is known."""
    now: float
    created_at: float = 0.0
    readings: Mapping[str, Reading]
    """Each reader's latest answer since our last write."""
    shown_in_this_attempt: Collection[str] = ()
    controls: Mapping[str, bool] = field(default_factory=dict)
    """For each reader that was asked about a live object just afterwards, whether it showed it."""
    filter_tests: Mapping[str, FilterTest] = field(default_factory=dict)
    replicas: Collection[str] = ()
    """The readers that are no `source`, and read another system than the writes go to."""
    is_sweep: bool = False
    """The object's own run is over."""
    holds_lease: bool = True
    same_account: bool = True
    create_may_be_on_its_way: bool = False
    """The create is no older than the probe's `timeout` or `stale.watch`."""
    parent_is_gone: bool = False
    """The object's whole address lay inside a parent that is now gone."""
    ids_of_copies: Collection[str] = ()
    """The ids of this object's copies that have records of their own, and of their original."""
    was_interrupted: bool = False

    @property
    def readers(self) -> list[Reader]:
        """The readers whose requests can be built from the known values."""
        readers = self.layout.readers.values()
        return [reader for reader in readers if reader.step.needs <= self.values.keys()]

    @property
    def delete_result(self) -> WriteResult | None:
        """The result of the last write that removes the object, or None if it was never sent."""
        return self.record.writes.get(self.layout.last_removal.name)

    @property
    def may_have_been_deleted(self) -> bool:
        removals = (result for name, result in self.record.writes.items() if name != "update")
        return any(result is not WriteResult.REFUSED for result in removals)

    @property
    def is_second_object(self) -> bool:
        """Whether this record stands only for the other id that an update gave or left behind."""
        return not self.layout.ids.isdisjoint(self.record.place)

    @property
    def id_digest(self) -> str:
        """The id may be a secret, so the record holds this in its place."""
        return sha256(str(self.our_id).encode(errors="replace")).hexdigest()[:8]

    @property
    def id_was_reused(self) -> bool:
        return self.record.reused_id is not None and self.record.reused_id == self.id_digest

    @property
    def id_may_have_been_freed(self) -> bool:
        """Whether we or someone else may have deleted the object, which frees its id for reuse."""
        return self.is_sweep or self.may_have_been_deleted

    @property
    def may_be_in_the_trash(self) -> bool:
        """Whether a soft delete may have worked, and the purge that follows it is still owed."""
        is_purged = self.delete_result is WriteResult.ACCEPTED
        return len(self.layout.removals) > 1 and self.may_have_been_deleted and not is_purged

    def had_shown(self, reading: Reading) -> bool:
        return reading.name in self.record.shown_by

    def reads_the_trash(self, reading: Reading) -> bool:
        """Return whether a reader of `teardown` has shown the object, and misses a live one."""
        is_for_a_purge = len(self.layout.removals) > 1 and reading.name.startswith("teardown.")
        return (
            is_for_a_purge and self.had_shown(reading) and self.controls.get(reading.name) is False
        )

    def is_a_quotation(self, reading: Reading) -> bool:
        """Return whether the marker is only in texts that our object lacked in its own run.

        Until an agent's object has been seen, its texts are those that the agent was asked for.
        """
        texts, record = reading.texts, self.record
        was_asked_for = self.layout.is_by_agent and (record.possible_copies or record.copy)
        if was_asked_for and reading.is_json and not record.own_texts:
            return bool(texts.digests) and not texts.as_asked
        return self.is_sweep and texts.are_a_quotation(record.own_texts)
