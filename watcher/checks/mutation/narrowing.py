"""Settings cut down to the checks that a defect can reach.

Judging every check again for each check's defect would take time with the square of their number.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import jsonpath_rfc9535 as jsonpath
from jsonpath_rfc9535.segments import JSONPathChildSegment
from jsonpath_rfc9535.selectors import FilterSelector, IndexSelector, NameSelector
from pydantic import BaseModel

from watcher.base.templates import names_in

M = TypeVar("M", bound=BaseModel)
_Keys = tuple[str | int | None, ...]
"""Names and indexes from the root down. None stands for any."""


def with_fields(settings: M, fields: Mapping[str, Any]) -> M:
    """A copy with other values, and without what its cached properties made of the old ones."""
    copy = settings.model_copy(update=fields)
    for name in vars(copy).keys() - type(copy).model_fields.keys():
        del vars(copy)[name]
    return copy


def with_replaced(settings: Any, new_by_id: Mapping[int, object]) -> Any:
    """The settings, with others in place of the parts that have these ids."""
    if id(settings) in new_by_id:
        return new_by_id[id(settings)]
    if isinstance(settings, BaseModel):
        inner = {key: getattr(settings, key) for key in settings.model_fields_set}
        replaced = with_replaced(inner, new_by_id)
        return settings if replaced is inner else with_fields(settings, replaced)
    if isinstance(settings, dict):
        replaced = {key: with_replaced(value, new_by_id) for key, value in settings.items()}
        return settings if all(replaced[k] is v for k, v in settings.items()) else replaced
    return settings


def _leading_keys(path: str) -> _Keys:
    """The keys under which lies all that the path selects, and all that its filters read."""
    if "$" in path[1:] or any(names_in(path)):
        return ()
    keys: list[str | int | None] = []
    for segment in jsonpath.compile(path).segments:
        first, *others = segment.selectors
        filters = any(isinstance(each, FilterSelector) for each in segment.selectors)
        if filters or not isinstance(segment, JSONPathChildSegment):
            break
        if isinstance(first, NameSelector) and not others:
            keys.append(first.name)
        elif isinstance(first, IndexSelector) and not others and first.index >= 0:
            keys.append(first.index)
        else:
            keys.append(None)
    return tuple(keys)


@dataclass
class _Branch:
    paths: list[str] = field(default_factory=list)
    children: dict[str | int | None, "_Branch"] = field(default_factory=dict)

    def along(self, keys: _Keys) -> Iterator[str]:
        """The paths that end above these keys, at them or below them."""
        yield from self.paths
        wanted = keys[0] if keys else None
        for key in self.children if wanted is None else self.children.keys() & {wanted, None}:
            yield from self.children[key].along(keys[1:])


class PathTree:
    """The JSONPaths of an `expect`, by the part of a document that each reads."""

    _DEPTH = 50

    def __init__(self, paths: Mapping[str, object]) -> None:
        self._positions = {path: position for position, path in enumerate(paths)}
        self._keys = {path: _leading_keys(path)[: self._DEPTH] for path in paths}
        self._root = _Branch()
        for path, keys in self._keys.items():
            branch = self._root
            for key in keys:
                branch = branch.children.setdefault(key, _Branch())
            branch.paths.append(path)

    def reached_by_editing(self, path: str) -> list[str]:
        """The paths, in their order, that may notice a change or removal of what this selects."""
        keys = self._keys[path]
        moves_others = keys and isinstance(keys[-1], int)
        return self._along(keys[:-1] if moves_others else keys)

    def reached_by_planting(self, path: str, document: Any) -> list[str]:
        """The same for a node that is planted, which may remake all below the last object."""
        keys, depth = self._keys[path], 0
        while depth < len(keys) and isinstance(keys[depth], str) and isinstance(document, dict):
            document, depth = document.get(keys[depth]), depth + 1
        return self._along(keys[:depth])

    def _along(self, keys: _Keys) -> list[str]:
        return sorted(self._root.along(keys), key=self._positions.__getitem__)
