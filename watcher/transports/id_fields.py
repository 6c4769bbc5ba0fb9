"""Which fields of a request name one object, as opposed to searching for some."""

import re
from collections.abc import Collection

from watcher.base.templates import fields_using

ID_FIELDS = frozenset({"id", "ids", "key", "keys", "uid", "uids", "uuid", "uuids"})
NAME_FIELDS = frozenset({"name", "names", "slug", "path", "filename", "uri"})
"""A tool declares its arguments, so it cannot silently ignore one of these, as a web server can."""

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+s?(?![a-z])")


def sends_marker_as(sent: object, last_words: Collection[str]) -> bool:
    """Return whether the marker is in a field whose name ends in one of these words."""
    names = (name for path, _ in fields_using(sent, {"marker"}) for name in path)
    words = (_WORD.findall(name) for name in names)
    return any(found and found[-1].lower() in last_words for found in words)
