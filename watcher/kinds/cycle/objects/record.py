"""Everything that can happen to a debt, and `apply`, the only function that changes one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import JsonValue

from watcher.model.debt import (
    MAIN,
    CopyKind,
    Debt,
    Existence,
    FirstRead,
    ObjectRecord,
    Revisit,
    RevisitSeries,
    Shape,
    WriteResult,
)

_MOST_TEXTS = 40


@dataclass(frozen=True)
class WritingBegins:
    """The run's first write is about to go out, after which its teardown is owed."""

    at: float
    chores: tuple[str, ...]
    unexpected: tuple[str, ...]
    """The keys of objects that teardown would delete, and that no step is known to create."""


@dataclass(frozen=True)
class NothingWasWritten:
    """The first write was refused or never sent, so nothing is owed after all."""


@dataclass(frozen=True)
class Captured:
    values: Mapping[str, JsonValue]


@dataclass(frozen=True)
class ChoreDone:
    name: str


@dataclass(frozen=True)
class ChoreFailed:
    name: str
    result: WriteResult


@dataclass(frozen=True)
class ChoreHasAnObject:
    """A teardown write that was stored as a chore turns out to remove this object."""

    name: str
    key: str


@dataclass(frozen=True)
class ProblemNoted:
    text: str


@dataclass(frozen=True)
class AccountSeesIt:
    """Today's credentials have been shown an object that was made with others."""

    account: str


@dataclass(frozen=True)
class StepsEdited:
    """Today's steps replace the stored ones."""

    recipe: dict[str, JsonValue]
    new_names: Mapping[str, str]
    """For each stored step that still sends the same request, its name today."""


@dataclass(frozen=True)
class RevisitPlanned:
    revisit: Revisit | None


@dataclass(frozen=True)
class FirstReadTaken:
    first_read: FirstRead


@dataclass(frozen=True)
class ObjectEvent:
    key: str


@dataclass(frozen=True)
class CreateSent(ObjectEvent):
    place: dict[str, JsonValue] = field(default_factory=dict)
    ids_before: dict[str, tuple[str, ...]] = field(default_factory=dict)
    possible_copies: int = 0
    may_be_an_edit: bool = False


@dataclass(frozen=True)
class CopyFound(ObjectEvent):
    """A reply or a list has shown another object with our exact value."""

    ids: dict[str, JsonValue]
    id_in_lists: str
    kind: CopyKind
    may_be_an_edit: bool


@dataclass(frozen=True)
class LostAmongCopies(ObjectEvent):
    """No id tells the object from a copy that may be someone else's."""


@dataclass(frozen=True)
class NoMoreCopies(ObjectEvent):
    """The next run has searched again, so a copy that appears later is not our create's."""


@dataclass(frozen=True)
class ListedAfterCreate(ObjectEvent):
    """The complete list shows the object, so it would have shown it before if it were old."""


@dataclass(frozen=True)
class CreateAnswered(ObjectEvent):
    result: WriteResult
    took_over: bool = False


@dataclass(frozen=True)
class WriteSent(ObjectEvent):
    name: str


@dataclass(frozen=True)
class WriteAnswered(ObjectEvent):
    name: str
    result: WriteResult
    earlier: WriteResult | None
    """The result of earlier attempts at the same write."""


@dataclass(frozen=True)
class IdsChanged(ObjectEvent):
    """A search or our own update has given the object other ids."""

    ids: Mapping[str, JsonValue]
    by_id_readers: Collection[str]


@dataclass(frozen=True)
class Shown(ObjectEvent):
    reader: str
    shape: Shape
    own_texts: Collection[str] = ()


@dataclass(frozen=True)
class UpdateSeen(ObjectEvent):
    """A read shows the latest update in the object with our id."""


@dataclass(frozen=True)
class IdsNarrowed(ObjectEvent):
    """Only these ids can be the object's in these lists."""

    readers: Collection[str]
    ids: Collection[str]


@dataclass(frozen=True)
class TakenOver(ObjectEvent):
    """A list shows the marker in a row that it already had before our create."""


@dataclass(frozen=True)
class IdProven(ObjectEvent):
    pass


@dataclass(frozen=True)
class IdReused(ObjectEvent):
    """A read shows the object's id on another object."""

    digest: str


@dataclass(frozen=True)
class NotFoundBy(ObjectEvent):
    readers: Collection[str]


@dataclass(frozen=True)
class Gone(ObjectEvent):
    at: float
    may_appear: bool = False


@dataclass(frozen=True)
class StillListed(ObjectEvent):
    note: str
    possible: bool
    only_by_hand: bool = False
    stops_creates: bool = False


@dataclass(frozen=True)
class SeenAgain(ObjectEvent):
    """A revisit has shown an object that counted as gone."""

    came_back: str | None
    note: str


@dataclass(frozen=True)
class NeverExisted(ObjectEvent):
    pass


Event = (
    WritingBegins
    | NothingWasWritten
    | Captured
    | ChoreDone
    | ChoreFailed
    | ChoreHasAnObject
    | ProblemNoted
    | AccountSeesIt
    | StepsEdited
    | RevisitPlanned
    | FirstReadTaken
    | ObjectEvent
)


def apply(debt: Debt, event: Event) -> Debt:
    """Return the debt after an event. One that has just been settled is due in the next run."""
    after = _changed(debt, event)
    if after.settled and not debt.settled and after.objects:
        return replace(after, revisit=_first_revisit(after))
    return replace(after, revisit=None) if debt.settled and not after.settled else after


def _first_revisit(debt: Debt) -> Revisit:
    series = RevisitSeries.DELETED_AFTER_KEEPING if debt.first_read else RevisitSeries.DELETED
    if any(record.may_appear for record in debt.objects.values()):
        series = RevisitSeries.NEVER_SEEN
    return Revisit(series, 0.0, max(record.gone_at or 0.0 for record in debt.objects.values()))


def _changed(debt: Debt, event: Event) -> Debt:
    match event:
        case WritingBegins(at, chores, unexpected):
            objects = dict.fromkeys(unexpected, ObjectRecord(existence=Existence.UNEXPECTED))
            return replace(debt, created_at=at, chores=dict.fromkeys(chores), objects=objects)
        case NothingWasWritten():
            return replace(debt, chores={}, objects={})
        case Captured(values):
            return replace(debt, values={**debt.values, **values})
        case ChoreDone(name):
            return replace(debt, chores={n: r for n, r in debt.chores.items() if n != name})
        case ChoreFailed(name, result):
            return replace(debt, chores=debt.chores | _result(name, result, debt.chores[name]))
        case ChoreHasAnObject(name, key):
            record = debt.objects.get(key, ObjectRecord(existence=Existence.MAYBE))
            so_far = debt.chores[name]
            existence = Existence.MAYBE if record.existence is Existence.GONE else record.existence
            writes = record.writes | ({name: so_far} if so_far else {})
            objects = debt.objects | {key: replace(record, existence=existence, writes=writes)}
            return _changed(replace(debt, objects=objects), ChoreDone(name))
        case ProblemNoted(text):
            return replace(debt, problem=text)
        case AccountSeesIt(account):
            return replace(debt, account=account)
        case StepsEdited(recipe, names):
            objects = {key: _renamed(record, names) for key, record in debt.objects.items()}
            first = debt.first_read
            first = first and replace(first, reader=_new_name(first.reader, names) or "")
            owed = {names.get(name, name): result for name, result in debt.chores.items()}
            return replace(debt, recipe=recipe, objects=objects, first_read=first, chores=owed)
        case RevisitPlanned(revisit):
            return replace(debt, revisit=revisit)
        case FirstReadTaken(first_read):
            return replace(debt, first_read=first_read)
        case CreateSent(key, place, ids_before, possible_copies, may_be_an_edit):
            record = ObjectRecord(
                existence=Existence.MAYBE,
                place=place,
                ids_before=ids_before,
                possible_copies=possible_copies,
                may_be_an_edit=may_be_an_edit,
            )
            return replace(debt, objects=debt.objects | {key: record})
        case CopyFound(key):
            return replace(debt, objects=debt.objects | {key: _copy_of(debt.objects[MAIN], event)})
        case CreateAnswered(key, WriteResult.REFUSED) | NeverExisted(key):
            return replace(debt, objects={k: r for k, r in debt.objects.items() if k != key})
        case IdsChanged(key, ids) if debt.objects[key].place.keys().isdisjoint(ids):
            debt = replace(debt, values={**debt.values, **ids})
    record = debt.objects[event.key]
    return replace(
        debt, objects=debt.objects | {event.key: replace(record, **_fields(record, event))}
    )


def _copy_of(original: ObjectRecord, found: CopyFound) -> ObjectRecord:
    lists = [name for name, ids in original.ids_before.items() if found.id_in_lists in ids]
    return ObjectRecord(
        existence=Existence.MAYBE,
        place=original.place | found.ids,
        ids_before=dict.fromkeys(lists, (found.id_in_lists,)),
        taken_over=found.may_be_an_edit and bool(lists),
        may_be_an_edit=found.may_be_an_edit,
        copy=found.kind,
        own_texts=original.own_texts,
    )


def _fields(record: ObjectRecord, event: ObjectEvent) -> dict[str, Any]:
    """Return the fields of an object's record that an event changes."""
    match event:
        case CreateAnswered(_, WriteResult.ACCEPTED, took_over):
            return {"existence": Existence.EXISTS, "possible": False, "taken_over": took_over}
        case CreateAnswered():
            return {"existence": Existence.MAYBE, "possible": True}
        case WriteSent(_, "update"):
            # An update may give the object a new id, so the old one has to be proven again.
            writes = record.writes | {"update": WriteResult.IN_DOUBT}
            return {"writes": writes, "id_is_proven": False, "may_have_moved": True}
        case UpdateSeen():
            return {"may_have_moved": False}
        case WriteSent(_, name):
            return {
                "writes": record.writes
                | _result(name, WriteResult.IN_DOUBT, record.writes.get(name))
            }
        case WriteAnswered(_, name, result, earlier):
            is_removed = result is WriteResult.ACCEPTED and name != "update"
            writes = record.writes | _result(name, result, earlier)
            return {"writes": writes, "possible": record.possible or is_removed}
        case IdsChanged(_, ids, by_id_readers):
            return {
                "place": {name: ids.get(name, value) for name, value in record.place.items()},
                "id_is_proven": False,
                "shown_by": {n: s for n, s in record.shown_by.items() if n not in by_id_readers},
                "writes": {n: result for n, result in record.writes.items() if n == "update"},
            }
        case Shown(_, reader, shape, own_texts):
            is_gone = record.existence is Existence.GONE
            return {
                "existence": Existence.GONE if is_gone else Existence.EXISTS,
                "shown_by": {reader: shape} | record.shown_by,
                "own_texts": tuple(sorted({*record.own_texts, *own_texts}))[:_MOST_TEXTS],
            }
        case IdsNarrowed() if record.possible_copies:
            return {}  # a copy may turn up under any of them
        case IdsNarrowed(_, readers, ids):
            narrowed = {
                name: tuple(one for one in listed if name not in readers or one in ids)
                for name, listed in record.ids_before.items()
            }
            return {"ids_before": {name: listed for name, listed in narrowed.items() if listed}}
        case LostAmongCopies():
            return {"copy": CopyKind.UNEXPLAINED}
        case NoMoreCopies():
            return {"possible_copies": 0, "ids_before": {}}
        case ListedAfterCreate():
            return {"may_be_an_edit": False}
        case TakenOver():
            return {"taken_over": True}
        case IdProven():
            return {"id_is_proven": True}
        case IdReused(_, digest):
            return {"reused_id": digest}
        case NotFoundBy(_, readers):
            return {"gone_for": tuple(sorted({*record.gone_for, *readers}))}
        case Gone(_, at, may_appear):
            first_gone_at = record.gone_at or at
            gone = {"existence": Existence.GONE, "gone_at": first_gone_at, "may_appear": may_appear}
            ids_before = record.ids_before if record.possible_copies else {}
            return gone | {"came_back": None, "note": "", "ids_before": ids_before}
        case StillListed(_, note, possible, only_by_hand, stops_creates):
            flags = {"only_by_hand": only_by_hand, "stops_creates": stops_creates}
            return {"note": note, "possible": possible} | flags
        case SeenAgain(_, came_back, note):
            listed = {"existence": Existence.EXISTS, "possible": False, "may_appear": False}
            return listed | {"came_back": came_back, "note": note}
    raise AssertionError(f"unknown event {event!r}")


def _result(name: str, result: WriteResult, earlier: WriteResult | None) -> dict[str, WriteResult]:
    """A retry that is refused does not undo an earlier attempt that may have worked."""
    return {name: max(result, earlier or result, key=list(WriteResult).index)}


def _new_name(name: str, new_names: Mapping[str, str]) -> str | None:
    """The read of a write's own URL, such as `delete.url`, follows the name of that write."""
    write, _, ending = name.rpartition(".")
    return new_names.get(name) or (f"{new_names[write]}.{ending}" if write in new_names else None)


def _renamed(record: ObjectRecord, new_names: Mapping[str, str]) -> ObjectRecord:
    """What an edited reader once showed proves nothing about today's reader."""
    shown_by = {_new_name(name, new_names): shape for name, shape in record.shown_by.items()}
    gone_for = (_new_name(name, new_names) for name in record.gone_for)
    # An edited write is a different write, but the earlier one may still have been carried out.
    writes = {
        new_names.get(name, name if name == "update" else f"earlier {name}"): result
        for name, result in record.writes.items()
    }
    return replace(
        record,
        shown_by={name: shape for name, shape in shown_by.items() if name},
        gone_for=tuple(filter(None, gone_for)),
        writes=writes,
    )
