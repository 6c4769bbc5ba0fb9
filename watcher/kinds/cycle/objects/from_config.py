"""Works out from a cycle's steps which objects it makes, and which steps concern each."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from watcher.base.templates import fields_using, names_in
from watcher.checks.captures import Source
from watcher.kinds.cycle.login import is_login
from watcher.kinds.cycle.objects.layout import ObjectLayout, PlannedWrite, Reader
from watcher.kinds.cycle.script import CycleScript, ids_in
from watcher.kinds.cycle.steps import WRITES, CycleStep, TeardownStep, captured_by
from watcher.kinds.polling import Write
from watcher.model.debt import MAIN
from watcher.settings.step import RESERVED_NAMES
from watcher.transports.base import Aim, Verb
from watcher.transports.settings import Step

_USUAL_ID_FIELDS = ("id", "_id", "uuid")
_LAST_KEY = re.compile(r"""[.'"]([A-Za-z_][\w-]*)['"\]]*$""")
_AnyWrite = CycleStep | TeardownStep


def tidy_path(step: Step) -> str:
    return step.path.replace(" ", "").strip("/")


def is_below(step: Step, parent: Step) -> bool:
    """Return whether a step's address lies inside that of another."""
    above = tidy_path(parent)
    return bool(above) and step.target == parent.target and tidy_path(step).startswith(f"{above}/")


def read_of(write: Step, folder: str | None = None) -> CycleStep | None:
    """Return a read of a write's own URL, or of a folder beside it.

    There is none for a POST, whose URL may be an action that even a GET would set off.
    """
    if folder is None and write.verb not in (Verb.CHANGE, Verb.REMOVE):
        return None
    keys = write.transport.read_at(write, folder)
    return CycleStep.model_construct(**keys) if keys else None


@dataclass
class _Draft:
    """An object whose steps are still being collected."""

    ids: frozenset[str]
    makers: tuple[str, ...]
    removals: dict[str, _AnyWrite] = field(default_factory=dict)


def layouts_of(probe: CycleScript) -> dict[str, ObjectLayout]:
    """Return the cycle's own object and then its parents, in the order of their removal."""
    makers: dict[str, Write] = {
        f"setup.{name}": step
        for name, step in probe.setup.items()
        if not step.is_safe and not is_login(probe, step)
    }
    makers["create"] = probe.steps["create"]
    drafts = {MAIN: _Draft(probe.ids, ("create",), {"delete": probe.steps["delete"]})}
    by_marker: dict[object, _Draft] = {}
    for name, step in probe.teardown.items():
        label = f"teardown.{name}"
        ids = frozenset() if step.is_safe else _teardown_ids(probe, step, makers)
        if ids & probe.ids:
            draft = drafts[MAIN]
        elif ids:
            own_makers = tuple(n for n, maker in makers.items() if ids & captured_by(maker))
            draft = drafts.setdefault(f"parent {' '.join(sorted(ids))}", _Draft(ids, own_makers))
        elif step.is_safe or "marker" not in step.content_names:
            continue
        elif not probe.ids and _marker_address(step) == _marker_address(probe.steps["delete"]):
            draft = drafts[MAIN]
        else:
            draft = by_marker.setdefault(_marker_address(step), _Draft(ids, ()))
        draft.removals[label] = step
    claimed = {name for draft in drafts.values() for name in draft.makers}
    free = {n: step for n, step in makers.items() if n not in claimed and "marker" in step.needs}
    for draft in by_marker.values():
        draft.makers = _makers_by_marker(draft, free)
        labels = (*draft.makers[:1], *draft.removals)
        drafts[next(key for label in labels if (key := f"parent {label}") not in drafts)] = draft
    return {key: _finished(probe, key, drafts, makers) for key in drafts}


def _teardown_ids(
    probe: CycleScript, step: TeardownStep, makers: Mapping[str, Write]
) -> frozenset[str]:
    """Return the ids of the object that a teardown write is for, without those of its parents."""
    in_path = list(names_in(step.path))
    deleted = in_path if step.verb is Verb.REMOVE else []
    # A login's token is no id, and nor is a value that setup only read, unless it is deleted.
    not_ids = {
        name
        for setup in probe.setup.values()
        for name in setup.capture
        if is_login(probe, setup) or (setup.is_safe and name not in deleted)
    }
    ids = ids_in(step, not_ids | probe.built_ins)
    if not ids or ids & probe.ids:
        return ids
    innermost = [name for name in in_path if name in ids or name == "marker"][-1:] or ids
    if innermost == ["marker"] and "/" in step.path:
        return frozenset()
    for maker in reversed(list(makers.values())):
        if captured_by(maker).intersection(innermost):
            return ids & captured_by(maker)
    return ids.intersection(innermost) or ids


def _marker_address(step: Step) -> object:
    """Return what two writes have in common if they address the same object by its marker."""
    path = tidy_path(step)
    return (step.target, path) if "{{marker}}" in path else id(step)


def _makers_by_marker(draft: _Draft, free: Mapping[str, Write]) -> tuple[str, ...]:
    """Return the setup step with the same name as the delete, or else all that might make it."""
    label = next(reversed(draft.removals))
    namesake = label.replace("teardown.", "setup.", 1)
    return (namesake,) if namesake in free else tuple(free)


def _finished(
    probe: CycleScript, key: str, drafts: Mapping[str, _Draft], makers: Mapping[str, Write]
) -> ObjectLayout:
    draft = drafts[key]
    own_makers = [makers[name] for name in draft.makers]
    is_marked = all("marker" in maker.needs for maker in own_makers)
    writes = dict(draft.removals)
    last = next(reversed(writes))
    if key == MAIN and "update" in probe.sequence:
        writes["update"] = probe.steps["update"]

    steps = _main_readers(probe) if key == MAIN else _parent_readers(probe, key, drafts)
    readers = {name: _reader(probe, name, step, draft) for name, step in steps.items()}
    planned = {}
    for name, step in writes.items():
        ids = probe.ids_of(name) if name in WRITES else draft.ids & step.content_names
        # An earlier teardown step may address a part of the object, where no marker is.
        own = _own_reader(probe, name, step, ids, readers) if name in (*WRITES, last) else None
        readers |= {own.name: own} if own else {}
        planned[name] = PlannedWrite(
            name, step, ids, step.transport.aim(step, ids), own.name if own else None
        )
    for name in planned.keys() - {*WRITES, last}:
        planned[name] = replace(planned[name], own_reader=planned[last].own_reader)

    ranked = sorted(readers.values(), key=planned[last].rank_of) if is_marked else []
    id_name = _id_name(writes[last], draft.ids)
    sources = _sources_of(id_name, [*own_makers, *steps.values()])
    keys = (_LAST_KEY.search(source.json_ or "") for source in sources)
    marking = [*own_makers, *filter(None, [writes.get("update")])]
    marked = (pair for step in marking for pair in fields_using(step.content, RESERVED_NAMES))
    return ObjectLayout(
        key=key,
        title="the object" if key == MAIN else f"the object that {last} deletes",
        makers=draft.makers,
        is_marked=is_marked,
        ids=draft.ids,
        id_name=id_name,
        id_fields=(*(found[1] for found in keys if found), *_USUAL_ID_FIELDS),
        id_pattern=sources[0].regex if sources and not sources[0].header else None,
        marked_texts=tuple((path[-1], text) for path, text in marked),
        readers={reader.name: reader for reader in ranked},
        collection=_collection(probe, writes[last], draft.ids, own_makers),
        update=planned.get("update"),
        actions=_actions(probe, planned["delete"]) if key == MAIN else {},
        removals=tuple(planned[name] for name in draft.removals),
        is_by_agent=key == MAIN and probe.is_by_agent,
        is_in_own_parent=key == MAIN and _is_in_own_parent(probe, drafts, ranked),
        complete_list=_complete_list(probe, ranked) if key == MAIN else None,
    )


def _is_in_own_parent(
    probe: CycleScript, drafts: Mapping[str, _Draft], readers: Iterable[Reader]
) -> bool:
    """Return whether the object is deleted, or else looked up, only inside a parent of this run.

    The parent's id in a query does not count, because a server may ignore a filter.
    """
    parents = [draft for key, draft in drafts.items() if key != MAIN and draft.makers]

    def is_inside(step: Step) -> bool:
        names = set(names_in(step.path)) if step.path else step.content_names
        return any(
            parent.ids & names or any(is_below(step, write) for write in parent.removals.values())
            for parent in parents
        )

    giving_ids = [reader.step for reader in readers if probe.ids & reader.step.capture.keys()]
    giving_ids += [probe.steps["create"]] if probe.ids & captured_by(probe.steps["create"]) else []
    return is_inside(probe.steps["delete"]) or (
        bool(giving_ids) and all(map(is_inside, giving_ids))
    )


def _complete_list(probe: CycleScript, readers: Iterable[Reader]) -> str | None:
    """Return a reader that reads every page of a list before create, and does not search it."""
    lists = (r for r in readers if r.step.paginate and not r.ids and not r.step.is_spread)
    unfiltered = (r.name for r in lists if r.step.content_names.isdisjoint(RESERVED_NAMES))
    return next((name for name in unfiltered if name in probe.phases[0].readers), None)


def _actions(probe: CycleScript, delete: PlannedWrite) -> dict[str, PlannedWrite]:
    """A POST that `order` lists once, such as `publish`, needs the same proof as an update."""
    before_delete = probe.sequence[: probe.sequence.index("delete")]
    steps = {name: probe.steps[name] for name in before_delete if name not in WRITES}
    return {
        name: PlannedWrite(name, step, ids, Aim.ONE_OBJECT, delete.own_reader)
        for name, step in steps.items()
        if not probe.is_repeatable(name) and (ids := probe.ids & step.content_names)
    }


def _main_readers(probe: CycleScript) -> dict[str, CycleStep]:
    steps = {
        name: step
        for name, step in probe.steps.items()
        if name not in WRITES and step.helps_the_clean_up and probe.is_repeatable(name)
        if name in probe.sequence or name == "find" or step.source
    }
    return steps | _teardown_reads(probe, probe.ids)


def _teardown_reads(probe: CycleScript, ids: frozenset[str]) -> dict[str, CycleStep]:
    """Return the reads in `teardown` that look up one of these ids, or ask for the object by it."""
    return {
        f"teardown.{name}": CycleStep.model_construct(step.model_fields_set, **dict(step))
        for name, step in probe.teardown.items()
        if step.is_safe and (ids & step.capture.keys() or _ends_with(step, ids))
    }


def _parent_readers(
    probe: CycleScript, key: str, drafts: Mapping[str, _Draft]
) -> dict[str, CycleStep]:
    if drafts[key].ids:
        return _teardown_reads(probe, drafts[key].ids)
    # Every object of a run has the same marker, so a read by it must be near this one's address.
    delete = next(reversed(drafts[key].removals.values()))
    is_only_parent = len(drafts) == 2
    return {
        name: read
        for name, read in _teardown_reads(probe, frozenset({"marker"})).items()
        if is_only_parent or tidy_path(read) == tidy_path(delete) or is_below(delete, read)
    }


def _ends_with(step: Step, names: Collection[str]) -> bool:
    """Return whether a step uses one of these names, and does not go on to something inside it."""
    in_path = set(names_in(step.path)).intersection(names)
    if in_path:
        return any(name in in_path for name in names_in(tidy_path(step).rpartition("/")[2]))
    return not step.content_names.isdisjoint(names)


def _reader(probe: CycleScript, name: str, step: CycleStep, draft: _Draft) -> Reader:
    ids, deleted_at = draft.ids, map(_marker_address, draft.removals.values())
    by_marker = (
        (_ends_with(step, ["marker"]) or _marker_address(step) in deleted_at)
        and step.transport.aim(step, ()) is Aim.ONE_OBJECT
        and not ids & step.capture.keys()
    )
    asked_by = ids & step.content_names
    by_other_id = not ids and _ends_with(step, captured_by(probe.steps["create"]))
    target = step.target or probe.target
    return Reader(name, step, target, asked_by, bool(asked_by) or by_marker, by_other_id)


def _own_reader(
    probe: CycleScript,
    name: str,
    write: _AnyWrite,
    ids: frozenset[str],
    readers: Mapping[str, Reader],
) -> Reader | None:
    """Return the declared reader of a write's own URL, or else a new one."""
    read = read_of(write)
    if read is None or not write.url_names & {"marker", *ids}:
        return None

    def place(step: Step) -> object:
        selectors = step.url_names & {"marker", *ids}
        return step.target or probe.target, step.auth, tidy_path(step), selectors

    for reader in readers.values():
        is_plain_read = reader.step.verb is Verb.FETCH and not reader.step.is_spread
        if is_plain_read and place(reader.step) == place(write):
            return reader
    read = read.model_copy(update={"absent": write.absent})
    label, target = f"{name}.{write.transport.key}", write.target or probe.target
    by_address = bool(ids) or write.transport.aim(write, ids) is Aim.ONE_OBJECT
    return Reader(label, read, target, ids, by_address, declared=False)


def _collection(
    probe: CycleScript, delete: _AnyWrite, ids: frozenset[str], makers: Iterable[Write]
) -> Reader | None:
    parts = delete.path.split("/")
    own = ids or {"marker"}
    naming = [index for index, part in enumerate(parts) if own.intersection(names_in(part))]
    if not naming or not naming[0]:
        return None
    folder = "/".join(parts[: naming[0]])
    posted_to = (maker.path for maker in makers if maker.path.rstrip("/") == folder)
    if (read := read_of(delete, next(posted_to, f"{folder}/"))) is None:
        return None
    target = delete.target or probe.target
    return Reader("collection", read, target, frozenset(), by_address=False, declared=False)


def _id_name(delete: Step, ids: frozenset[str]) -> str | None:
    in_path = [name for name in names_in(delete.path) if name in ids]
    if in_path:
        return in_path[-1]
    return "id" if "id" in ids else min(ids & delete.content_names or ids, default=None)


def _sources_of(name: str | None, steps: Iterable[Write]) -> list[Source]:
    """Return each place from which these steps, or their `done`, capture the name."""
    parts = (part for step in steps for part in (step, step.done) if part)
    return [part.capture[name] for part in parts if name in part.capture]
