"""Whether an object is gone: the readers' answers, weighed against all else they could mean."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from watcher.kinds.cycle.contents import is_page, may_hide, size_of
from watcher.kinds.cycle.readers import Reader, ReaderAnswer, describe
from watcher.kinds.cycle.sightings import Seen, Sighting
from watcher.model.debt import Debt, Deletion, Existence


@dataclass
class Occasion:
    """What one run or sweep knows besides the readers' latest answers."""

    late: bool = False
    """The object's own run is over, so its id may have changed hands."""
    working: frozenset[str | None] = frozenset()
    """The targets that were seen to work, in some other way, after these answers."""
    other_account: bool = False
    old: bool = False
    """The create is too long ago to be still on its way, or hidden by a lagging reader."""
    deletion: Deletion = Deletion.NOT_SENT
    """Of a delete that was sent on this occasion."""
    watched: bool = False
    """The readers have had their time to follow that delete."""
    showed: set[str] = field(default_factory=set)
    """The readers that showed the object before it."""
    lingered: set[str] = field(default_factory=set)
    """Those that have shown it since."""
    missed: set[str] = field(default_factory=set)
    """Those that have not, at some time since."""


class Absence:
    """The case that an object is gone, from the latest answer of each reader, oldest first."""

    def __init__(
        self,
        debt: Debt,
        ids: frozenset[str],
        readers: Sequence[Reader],
        answers: Sequence[ReaderAnswer],
        occasion: Occasion,
    ) -> None:
        self._debt, self._ids, self._readers, self._occasion = debt, ids, readers, occasion
        self._answers = [self._resolved(each, answers) for each in answers]
        self.shown = [each for each in self._answers if each.shows]
        self._live = [each for each in self.shown if not each.cached]
        absent = (each for each in self._answers if each.absent and each.name not in debt.blind)
        self._missing = [each for each in absent if self._would_show(each)]
        self._sure = [each for each in self._missing if self._target_worked(each)]
        if not self._copies_count():
            self._sure = [each for each in self._sure if not each.reader.elsewhere]

    def _copies_count(self) -> bool:
        """A cache or a replica may lack the object for reasons of its own, such as an eviction.

        So the system that was written to is asked as well, and must not speak against them.
        """
        asked = {each.name: each for each in self._answers}
        home = [asked.get(each.name) for each in self._readers if not each.elsewhere]
        if any(
            each is None or not (each.absent or each.cached or _has_no_word(each)) for each in home
        ):
            return False
        agrees = any(not each.reader.elsewhere for each in self._sure)
        return agrees or self._debt.deletion is Deletion.ACCEPTED

    def _resolved(self, answer: ReaderAnswer, answers: Sequence[ReaderAnswer]) -> ReaderAnswer:
        """A 404 past caches may also be a server's reply to a parameter that it does not know."""
        alike = (each for each in answers if each.reader.target == answer.reader.target)
        tolerant = any(each.past_caches and each.sighting.firm for each in alike)
        deleted = self._debt.deletion is not Deletion.NOT_SENT
        if answer.disputed and deleted and (answer.cached or tolerant):
            return replace(answer, sighting=Sighting(Seen.ABSENT))
        return answer

    def _would_show(self, answer: ReaderAnswer) -> bool:
        """In time, newer objects push ours off a list, or off a search that ignores its query."""
        reader, reply = answer.reader, answer.visit.replies[0]
        if reader.direct or reader.step.paginate or answer.name in self._occasion.showed:
            return True
        partial = may_hide(reply) if reader.lookup else self._occasion.late
        if not partial:
            return True
        then = self._debt.shapes.get(answer.name)
        has_room = then is not None and size_of(reply) < then.size
        return has_room or answer.lists_another_as(self._ids)

    def _target_worked(self, answer: ReaderAnswer) -> bool:
        """Whether the absence is the target's word, and not a proxy's reply to everything."""
        target = answer.reader.target
        if answer.sighting.firm or target in self._occasion.working:
            return True
        for later in self._answers[self._answers.index(answer) + 1 :]:
            alive = later.shows or later.sighting.firm
            alive |= answer.gone and _is_an_answer(later)
            if alive and not later.cached and later.reader.target == target:
                return True
        # The delete that was just accepted is a sign too, if no list and no page speaks against it.
        declared = (each for each in self._readers if each.target == target and each.declared)
        lists = {each.name for each in declared if not each.direct}
        answering = {each.name for each in self._answers if _is_an_answer(each)}
        shape = self._debt.shapes.get(answer.name)
        unlike = not lists and shape and shape.form != "text" and is_page(answer.visit.replies[0])
        return self._occasion.deletion is Deletion.ACCEPTED and lists <= answering and not unlike

    @property
    def proven(self) -> bool:
        debt, occasion = self._debt, self._occasion
        if occasion.other_account or any(each.reader.step.source for each in self._live):
            return False
        if debt.deletion is Deletion.NOT_SENT and not occasion.old:
            return False
        proofs = [each for each in self._sure if each.name in debt.witnesses]
        if proofs and not self._live:
            return True
        # What the others show is a stale copy, if this one followed the delete at once.
        accepted = occasion.deletion is Deletion.ACCEPTED
        prompt = occasion.showed - occasion.lingered if accepted else set()
        if any(each.reader.step.source or each.name in prompt for each in proofs):
            return True
        # No reader ever showed it, so only a search for the marker can speak of it.
        unseen = not self.shown and not any(each.name in debt.witnesses for each in self._answers)
        doubted = debt.existence is Existence.MAYBE or debt.deletion is Deletion.ACCEPTED
        searched = any(each.is_search for each in self._sure)
        return unseen and doubted and searched and occasion.late and occasion.old

    @property
    def disputed(self) -> bool:
        """An earlier delete may have worked, and what still shows the object may be a copy."""
        harmless = self._debt.deletion in (Deletion.NOT_SENT, Deletion.REFUSED)
        if harmless or self._occasion.other_account:
            return False
        return bool(self._missing) and not any(each.reader.step.source for each in self._live)

    @property
    def id_in_doubt(self) -> bool:
        """It is disputed, and not only by a list which has that id on no other object."""
        return self.disputed and any(
            each.reader.direct or each.reader.lookup or each.lists_another_as(self._ids)
            for each in self._missing
        )

    def standing(self) -> tuple[bool, str]:
        """For an object that is not proven gone: whether it is only possible, and why it stays."""
        debt, occasion = self._debt, self._occasion
        if self.shown:
            return self._standing_while_shown()
        if occasion.other_account:
            why = "it was made with other credentials, and today's may not be allowed to see it"
            return debt.possible, why
        if errors := [each for each in self._answers if each.sighting.seen is Seen.ERROR]:
            return debt.possible, f"{errors[0].name} gave {describe(errors[0].visit)}"
        if any(each.is_search or each.reader.step.source for each in self._sure):
            return True, "no read shows it so far; it is looked for again"
        if self._missing and all(each.reader.elsewhere for each in self._missing):
            why = f"{self._missing[0].name} does not show it, but is not the `source`"
            return debt.possible or (occasion.late and debt.deletion is not Deletion.REFUSED), why
        if unsure := [e for e in self._missing if e.name in debt.witnesses or e.reader.lookup]:
            why = f"{unsure[0].name} gave {describe(unsure[0].visit)}"
            seen = bool(debt.witnesses) or debt.existence is Existence.MAYBE
            possible = debt.possible or (occasion.late and seen)
            return possible, f"{why}, but the target is not seen to work"
        if left := [each.name for each in self._answers if each.name in debt.witnesses]:
            return True, f"{left[0]} no longer shows it, but may list only the newest objects"
        return debt.possible, "no read has shown it, so none can show that it is gone"

    def _standing_while_shown(self) -> tuple[bool, str]:
        occasion, still = self._occasion, f"{(self._live or self.shown)[0].name} still shows it"
        if not self._live:
            return self._debt.possible or self.disputed, f"{still}, from a cache"
        if any(each.reader.step.source for each in self._live) and occasion.watched:
            return False, still
        if self.disputed:
            return True, f"{still}, though {self._missing[0].name} does not"
        if all(each.disputed or each.name in occasion.missed for each in self._live):
            return self._debt.possible, f"{still}, though not on every read"
        waiting = occasion.deletion is Deletion.ACCEPTED and not occasion.watched
        return self._debt.possible and waiting, still


def _has_no_word(answer: ReaderAnswer) -> bool:
    """It is a read of a write's own URL, which the target does not offer."""
    return (
        not answer.reader.declared and answer.reader.step.meaning(answer.visit.reply).is_rejection
    )


def _is_an_answer(answer: ReaderAnswer) -> bool:
    return answer.sighting.seen is not Seen.ERROR and not answer.gone
