"""What a paid reader's reply shows beyond a plain search for the marker."""

import re

from watcher.checks.bounds import movable
from watcher.checks.reported_errors import reports_an_error
from watcher.kinds.cycle.contents import is_page
from watcher.kinds.cycle.rows import leaves_of
from watcher.model.evidence import Reply

_TELLING_PART = slice(len("watcher"), len("watcher") + 8)
"""These letters of a marker are random, and no answer holds them by chance."""
_ANSWER_FIELDS = frozenset({"answer", "content", "message", "output", "response", "result", "text"})
_WAS_CUT = re.compile(rb'"(finish|stop|done)_?reason" *: *"(length|max_tokens)"', re.IGNORECASE)


def reveals(reply: Reply, marker: str) -> bool:
    """Return whether a reply gives the secret away, also in part or in an error."""
    return reply.mentions(marker[_TELLING_PART])


@movable
def why_it_is_no_answer(reply: Reply) -> str | None:
    """Return why a successful reply without the marker proves nothing, if that is so."""
    answers = [leaf for path, leaf in leaves_of(reply.json) if _ANSWER_FIELDS & set(path[-1:])]
    if not reply.text.strip() or (answers and all(leaf in ("", None) for leaf in answers)):
        return "has an empty answer"
    if is_page(reply):
        return "is a web page, which may be a maintenance notice"
    if reports_an_error(reply):
        return "reports an error"
    return "was cut off at its token limit" if any(map(_WAS_CUT.search, reply.parts)) else None
