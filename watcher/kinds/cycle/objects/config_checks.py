"""Refuses a cycle with a write that could never be checked, unless it says `unverified: true`."""

from collections.abc import Iterable, Iterator

from watcher.base.fields import Location
from watcher.kinds.cycle.objects.layout import ObjectLayout, PlannedWrite
from watcher.model.debt import MAIN
from watcher.transports.base import Aim

_OR_UNVERIFIED = "To send it without this check, add `unverified: true` to the step"
_SAFE_FORMS = {
    "url": '{method: DELETE, url: "/articles/{{ id }}"}',
    "tool": '{tool: delete_article, arguments: {id: "{{ id }}"}}',
    "page": '{page: "/articles/{{ id }}", actions: [{click: "text=Delete"}]}',
}


def uncheckable_writes(layouts: Iterable[ObjectLayout]) -> Iterator[tuple[Location, str]]:
    for layout in layouts:
        for write in filter(None, (layout.update, *layout.removals)):
            problem = None if write.step.unverified else _problem(layout, write)
            if problem:
                part, _, name = write.name.rpartition(".")
                yield (part or "steps", name), f"{problem}. {_OR_UNVERIFIED}"


def _problem(layout: ObjectLayout, write: PlannedWrite) -> str | None:
    if write.aim is Aim.UNCHECKABLE:
        return (
            f"{write.name} selects its object with a filter that cannot be tested first. A server "
            "that ignored the filter would apply it to other people's objects. Capture the id of "
            f"the new object and address it by that, like {_SAFE_FORMS[write.step.transport.key]}"
        )
    if not layout.is_marked:
        return (
            f"{write.name} changes an object that {layout.makers[0]} creates without the marker, "
            "so no read can show that the object is the watcher's own. Put the marker in it, like "
            'json: {name: "canary {{ marker }}"}, or add `login: true` if that step only logs in'
        )
    # A write by the marker is safe, and needs no check if nothing is known to create its object.
    if not layout.readers and (layout.makers or write.ids):
        name = layout.id_name or "id"
        where = "a reader that may be repeated" if layout.key == MAIN else "a read to `teardown`"
        return (
            f"no step can read the object that {write.name} changes, so the watcher cannot tell "
            f"whether it is its own, or whether it is gone. Add {where}, like "
            f'find: {{url: "/articles?search={{{{ marker }}}}", capture: {{{name}: "$[*].id"}}}}'
        )
    return None
