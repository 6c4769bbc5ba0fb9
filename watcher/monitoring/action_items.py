"""Action items: the actions and the accepted risks that people decide on in a review.

An action item is a list of changes that is only ever added to, so that it can be shown as it stood
at any earlier time.
"""

from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from watcher.base.fields import Mistakes, Settings, Text
from watcher.base.time import day_of, parse_day, timestamp
from watcher.monitoring.entries import Words
from watcher.monitoring.handling import CannotBeDone
from watcher.monitoring.people import Actor, actor_record, valid_name
from watcher.settings.label_filter import EVERY_PROBE, LabelFilter

LONGEST_TEXT = 1000


class ActionKind(StrEnum):
    ACTION = "action"
    ACCEPTED_RISK = "accepted_risk"


class ActionState(StrEnum):
    """How an action item stands, with what needs attention most coming first."""

    OVERDUE = "overdue"
    EXPIRED = "expired"
    OPEN = "open"
    ACCEPTED = "accepted"
    DONE = "done"
    WITHDRAWN = "withdrawn"


class ActionStep(StrEnum):
    """What a person did to an action item."""

    RECORD = "record"
    CORRECT = "correct"
    DONE = "done"
    REOPEN = "reopen"
    WITHDRAW = "withdraw"


def _day(value: object, info: ValidationInfo) -> date:
    return parse_day(str(value)[:100], (info.context or {})["now"])


_Day = Annotated[date, BeforeValidator(_day)]


class ActionCorrection(Settings):
    """What a person types about an action item. A field that is left out stays as it is."""

    text: Annotated[Words, Field(max_length=LONGEST_TEXT)] | None = None
    owner: Annotated[Text, AfterValidator(valid_name)] | None = None
    due: _Day | None = None
    accept_until: _Day | None = None

    @model_validator(mode="after")
    def _dates_make_sense(self, info: ValidationInfo) -> Self:
        if self.due and self.accept_until:
            problem = "an action is due on a date, and a risk is accepted until one; give only one"
            raise Mistakes([(("accept_until",), problem)])
        if self.accept_until and self.accept_until < day_of((info.context or {})["now"]):
            problem = f"{self.accept_until} has already passed; give today or a later date"
            raise Mistakes([(("accept_until",), problem)])
        return self


class ActionEntry(ActionCorrection):
    """A new action or, if it has `accept_until`, a risk that is accepted."""

    text: Annotated[Words, Field(max_length=LONGEST_TEXT)]

    @property
    def kind(self) -> ActionKind:
        return ActionKind.ACCEPTED_RISK if self.accept_until else ActionKind.ACTION

    @model_validator(mode="after")
    def _an_action_has_an_owner(self) -> Self:
        if self.kind is ActionKind.ACTION and not self.owner:
            raise Mistakes([(("owner",), "is missing; name the person or team who will do this")])
        return self


@dataclass(frozen=True, kw_only=True)
class ActionScope:
    """What an action item is about. It is fixed when the item is recorded."""

    item: str | None = None
    """The key of the review's item that it answers."""
    about: str | None = None
    """What that item or the incident said."""
    incident: int | None = None
    faults: tuple[str, ...] = ()
    """The keys of the faults that it decides. A review still asks about every other fault."""
    subjects: tuple[tuple[str | None, str | None], ...] = ()
    """The probe and the promise of each thing that it is about. They decide who may change it."""
    team: LabelFilter = EVERY_PROBE
    """The team for which it was recorded."""
    limit: LabelFilter = EVERY_PROBE
    """Its author's limit. Teams can share a fault, and it settles no item beyond this limit."""


@dataclass(frozen=True, kw_only=True)
class Occurrence:
    """Who changes an action item, when, and in which review."""

    by: Actor
    at: float
    review_until: float | None = None
    """The end of the period of the review on which the change was made, if it was made on one."""

    def shows_in_review(self, until: float) -> bool:
        """A review shows what was done before its period ended, and what was done on it."""
        # The link to a review gives its period to the millisecond.
        on_this_review = self.review_until is not None and abs(self.review_until - until) < 0.001
        return self.at < until or on_this_review


@dataclass(frozen=True, kw_only=True)
class ActionChange:
    """One step in the life of an action item. It holds only the fields that the step set."""

    step: ActionStep
    made: Occurrence
    text: str | None = None
    owner: str | None = None
    day: date | None = None

    def record(self) -> dict[str, Any]:
        fields = {"text": self.text, "owner": self.owner, "date": self.day and str(self.day)}
        made = {"step": self.step, "at": timestamp(self.made.at), **actor_record(self.made.by)}
        return made | fields


@dataclass(frozen=True, kw_only=True)
class ActionItem:
    """An action that someone owns, or a risk that is accepted until a date."""

    id: int
    kind: ActionKind
    scope: ActionScope
    changes: tuple[ActionChange, ...]
    """The oldest comes first, and is the one that recorded the item."""

    @property
    def name(self) -> str:
        return f"{self.kind.replace('_', ' ')} {self.id}"

    @property
    def recorded(self) -> Occurrence:
        return self.changes[0].made

    @property
    def text(self) -> str:
        return next(change.text for change in reversed(self.changes) if change.text)

    @property
    def owner(self) -> str | None:
        return next((change.owner for change in reversed(self.changes) if change.owner), None)

    @property
    def day(self) -> date | None:
        """The day on which an action is due, or the last day on which a risk is accepted."""
        return next((change.day for change in reversed(self.changes) if change.day), None)

    @property
    def closing(self) -> ActionChange | None:
        """The change that marked it done or withdrew it, unless it has been reopened since."""
        last = next(c for c in reversed(self.changes) if c.step is not ActionStep.CORRECT)
        return last if last.step in (ActionStep.DONE, ActionStep.WITHDRAW) else None

    def state(self, now: float) -> ActionState:
        if closing := self.closing:
            return ActionState.DONE if closing.step is ActionStep.DONE else ActionState.WITHDRAWN
        has_passed = self.day is not None and self.day < day_of(now)
        if self.kind is ActionKind.ACCEPTED_RISK:
            return ActionState.EXPIRED if has_passed else ActionState.ACCEPTED
        return ActionState.OVERDUE if has_passed else ActionState.OPEN

    def decides(self, last_seen_at: float, now: float) -> bool:
        """Return whether it still answers one of its faults, which was last seen at that time."""
        state = self.state(now)
        if self.closing and state is ActionState.DONE:
            return last_seen_at <= self.closing.made.at
        return state not in (ActionState.EXPIRED, ActionState.WITHDRAWN)

    def in_review(self, until: float) -> "ActionItem | None":
        """Return it as the review that ends at this time shows it, or None if it came later."""
        changes = tuple(change for change in self.changes if change.made.shows_in_review(until))
        return replace(self, changes=changes) if changes[:1] == self.changes[:1] else None

    def change(
        self, step: ActionStep, made: Occurrence, typed: ActionCorrection
    ) -> ActionChange | None:
        """Return the change that takes this step, or None if everything is already so."""
        is_risk, closed_by = self.kind is ActionKind.ACCEPTED_RISK, self.closing
        if step is ActionStep.CORRECT:
            return self._correction(made, typed)
        if step is ActionStep.DONE and is_risk:
            raise CannotBeDone(f"{self.name} cannot be done; withdraw it to end it early")
        if step is ActionStep.DONE and self.state(made.at) is ActionState.WITHDRAWN:
            raise CannotBeDone(f"{self.name} was withdrawn; reopen it first")
        if step is (closed_by.step if closed_by else ActionStep.REOPEN):
            return None
        return ActionChange(step=step, made=made)

    def _correction(self, made: Occurrence, typed: ActionCorrection) -> ActionChange | None:
        day = typed.due or typed.accept_until
        if not (typed.text or typed.owner or day):
            raise CannotBeDone("a correction needs a new text, owner or date")
        if typed.due and self.kind is ActionKind.ACCEPTED_RISK:
            raise CannotBeDone(f"{self.name} has no due date; say until when it is accepted")
        if typed.accept_until and self.kind is ActionKind.ACTION:
            raise CannotBeDone(f"{self.name} is not an accepted risk; give it a due date instead")
        change = ActionChange(
            step=ActionStep.CORRECT,
            made=made,
            text=None if typed.text == self.text else typed.text,
            owner=None if typed.owner == self.owner else typed.owner,
            day=None if day == self.day else day,
        )
        return change if change.text or change.owner or change.day else None

    @property
    def terms(self) -> str:
        """Say who has it and until when, such as `owned by Ana, due on 2027-01-15`."""
        owner = [f"owned by {self.owner}"] if self.owner else []
        if self.kind is ActionKind.ACCEPTED_RISK:
            return ", ".join([*owner, f"until {self.day}"])
        return ", ".join([*owner, f"due on {self.day}" if self.day else "with no due date"])

    def sentence(self, now: float) -> str:
        """Say how it stands, for the person who has just recorded or changed it."""
        state = "in force" if self.state(now) is ActionState.ACCEPTED else self.state(now)
        return f"{self.name.capitalize()} is {state} ({self.terms}): {self.text}"

    def record(self, now: float) -> dict[str, Any]:
        """Return the public JSON form, with the state that it has at this time."""
        state, day, closing = self.state(now), self.day and str(self.day), self.closing
        return {
            "id": self.id,
            "kind": self.kind,
            "text": self.text,
            "owner": self.owner,
            "due": day if self.kind is ActionKind.ACTION else None,
            "accept_until": day if self.kind is ActionKind.ACCEPTED_RISK else None,
            "state": state,
            "overdue": state is ActionState.OVERDUE,
            "item": self.scope.item,
            "about": self.scope.about,
            "incident": self.scope.incident,
            "label": str(self.scope.team) or None,
            "recorded_at": timestamp(self.recorded.at),
            **actor_record(self.recorded.by),
            "closed_at": closing and timestamp(closing.made.at),
            "changes": [change.record() for change in self.changes],
        }
