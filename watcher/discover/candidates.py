"""A cycle that could be proposed, as a function of guesses that a trial can put right."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from pydantic import ValidationError

from watcher.config.problems import explain
from watcher.config.variables import escaped
from watcher.discover.bodies import ID_WORDS, Keys
from watcher.discover.names import stem, words
from watcher.discover.proposals import Proposal, Unsuitable
from watcher.kinds.table import KINDS
from watcher.settings.probe import Probe

EVERY = "15m"
INDEX_LAG = {"stale": {"allow": "5s"}}
"""For a list that is a search, whose index is expected to lag."""
_REACHING = {
    **dict.fromkeys(("mail", "email", "sms", "message", "notification", "newsletter"), "people"),
    **dict.fromkeys(("invitation", "invite", "campaign", "broadcast", "call", "send"), "people"),
    **dict.fromkeys(("hook", "webhook", "callback", "mirror"), "other systems"),
    **dict.fromkeys(("payment", "charge", "refund", "payout", "invoice", "transfer"), "money"),
    **dict.fromkeys(("subscription", "order", "purchase", "checkout", "billing", "pay"), "money"),
}
_WHOLE_WORDS = {"call", "order", "send"}
_PEOPLE = {"user", "account", "member", "membership", "collaborator", "customer", "subscriber"}
_PEOPLE |= {"contact", "person", "people", "employee", "admin", "recipient", "userprofile"}
_COUNTERS = ("number", "index", "iid", "no", "num")


@dataclass
class Guesses:
    id: Keys | None = None
    """Where the reply to `create` has the id. Empty where the marker is the id."""
    absent: dict[str, Any] | None = None
    """What a read gives once the object is deleted."""
    demanded: list[Keys] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)
    """The steps that are left out, each with why."""


@dataclass(frozen=True)
class Draft:
    """A cycle under the present guesses."""

    sections: dict[str, Any]
    """Its `setup`, `steps` and `teardown`."""
    id: Keys
    optional: Sequence[Keys] = ()
    notes: Sequence[str] = ()
    parents: Sequence["Candidate"] = ()


@dataclass(eq=False)
class Candidate:
    name: str
    target: str
    noun: str
    id_name: str
    """What the read calls the id."""
    draft: Callable[[], Draft]
    """Raises Unsuitable."""
    guesses: Guesses = field(default_factory=Guesses)

    def _written(self, draft: Draft, **more: Any) -> dict[str, Any]:
        head = {"name": self.name, "kind": "cycle", "target": self.target, "every": EVERY}
        return head | more | draft.sections

    def settings(self, **more: Any) -> Probe:
        try:
            probe: Probe = KINDS["cycle"].settings.model_validate(
                self._written(self.draft(), **more)
            )
        except ValidationError as error:
            raise Unsuitable(f"its cycle would not be valid: {next(explain(error))[1]}") from None
        return probe

    def proposal(self, *, tried: bool, failure: str | None = None) -> Proposal:
        draft = self.draft()
        probe = self._written(draft, **({} if tried else {"paused": True}))
        dropped = [f"No {step} step: {why}" for step, why in self.guesses.dropped.items()]
        promise = f"Reads show each new {self.noun} at once, and no deleted one."
        return Proposal(escaped(probe), promise, (*draft.notes, *dropped), failure)


@dataclass(frozen=True)
class Choice:
    """What `--only` and `--skip` leave. Each thing goes by its probe's name, and by others."""

    only: Collection[str] = ()
    skip: Collection[str] = ()

    def wants(self, names: Collection[str]) -> bool:
        return not self.only or _fits(names, self.only)

    def check(self, names: Collection[str], reach: str | None) -> None:
        """Raises Unsuitable unless such an object may be made, be it only as a parent."""
        if _fits(names, self.skip):
            raise Unsuitable("it is left out by --skip")
        if reach and not any(name in self.only for name in names):
            raise Unsuitable(f"it may reach {reach}; to have it, name it in full with --only")


def _fits(names: Iterable[str], globs: Collection[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for name in names for glob in globs)


def reach_of(own_name: str, about: Iterable[str], fields: Iterable[str]) -> str | None:
    """Whom creating such an object may reach, by its name, other words on it, and its body."""
    if "".join(stem(own_name)[-1:]).endswith(tuple(_PEOPLE)):
        return "people"
    said = [word for each in (own_name, *about) for word in stem(each)]
    if {"customer", "card"} <= {*said}:
        return "money"
    for word in said:
        for ending, reach in _REACHING.items():
            if word == ending or (word.endswith(ending) and ending not in _WHOLE_WORDS):
                return reach
    asked = {word for each in fields for word in stem(each)}
    if asked & {"amount", "card", "iban"}:
        return "money"
    if asked & {"webhook", "callback"}:
        return "other systems"
    return "people" if asked & {"email", "phone", "recipient", "password"} else None


def likely_ids(id_name: str, fields: Iterable[Keys]) -> list[Keys]:
    """The fields that a parameter of this name could stand for, the likeliest first."""
    wanted = words(id_name)

    def rank(keys: Keys) -> int:
        said = words(keys[-1])
        if said == wanted:
            return 0
        if said and (said == wanted[-len(said) :] or said == wanted[:1]):
            return 1
        if len(said) == 1 and said[0] in _COUNTERS:
            return 2 if set(_COUNTERS).intersection(wanted) else 5
        if ID_WORDS.intersection(said[-1:]):
            return 3 if len(said) == 1 or said[:-1] == wanted[:-1] else 6
        return 4 if said in (["name"], ["slug"], ["key"], ["code"], ["login"], ["username"]) else 7

    ranked = sorted(fields, key=lambda keys: (len(keys), rank(keys)))
    return [keys for keys in ranked if rank(keys) < 7]
