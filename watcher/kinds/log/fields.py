"""Finding the fields that the settings name, in a header or in a row."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from watcher.checks.bounds import give_up_trial
from watcher.checks.selectors import values_at

_KEY = r"""\.([^\W\d]\w*)|\['([^'\\]*)'\]|\["([^"\\]*)"\]"""
_MAY_REVISIT = re.compile(r"[?,]|\.\.")
"""Without filters, unions and descent, a path meets each node once at most."""


@lru_cache(maxsize=1024)
def normal_name(name: str) -> str:
    """The form in which `Tool Name`, `tool_name` and `toolName` are one name."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


class RowField:
    """A field that the settings name: a column, a key, dotted keys, or any JSONPath."""

    def __init__(self, written: str) -> None:
        self.written = written
        self._keys: list[str] = []
        if not written.startswith("$"):
            self._keys = written.split(".")
        elif re.fullmatch(rf"\$(?:{_KEY})+", written):
            self._keys = ["".join(groups) for groups in re.findall(_KEY, written)]
        self.column = ".".join(self._keys)
        """Empty for a path that no single column can stand for."""
        self.has_a_filter = not self._keys and "?" in written

    def places_in(self, header: Sequence[str]) -> list[int]:
        exact = [place for place, name in enumerate(header) if name == self.column]
        wanted = normal_name(self.column)
        return exact or [place for place, name in enumerate(header) if normal_name(name) == wanted]

    def values_in(self, row: dict[str, Any]) -> list[Any]:
        if not self._keys:
            if _MAY_REVISIT.search(self.written):
                give_up_trial()  # a log's trial is in a thread, which nothing can stop
            return values_at(self.written, row, {})
        if self.column in row:
            return [row[self.column]]
        node: Any = row
        for key in self._keys:
            if not isinstance(node, dict):
                return []
            if key not in node:
                alike = (k for k in node if len(k) < 200 and normal_name(k) == normal_name(key))
                key = next(alike, key)
                if key not in node:
                    return []
            node = node[key]
        return [node]
