"""Tells our own object from one that only quotes its marker, such as a reply to our article."""

import hashlib
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from watcher.base.templates import Unusable, Values, render
from watcher.checks.bounds import movable
from watcher.kinds.cycle.revisits.settings import AWKWARD_PATTERN
from watcher.kinds.cycle.rows import leaves_of, marked_leaves
from watcher.kinds.cycle.sightings import words_of
from watcher.model.evidence import Reply

_MOST_TEXTS = 10


@dataclass(frozen=True)
class MarkedTexts:
    """The texts of one JSON object that hold our marker or a revision."""

    fields: frozenset[str] = frozenset()
    digests: frozenset[str] = frozenset()
    """One for each text, together with the name of its field."""
    as_sent: bool = False
    """One of them is exactly what we sent, in the field that we sent it in."""

    def are_a_quotation(self, own_texts: Collection[str]) -> bool:
        """Return whether none of them is what we sent, or what our object once showed."""
        return bool(self.digests) and not self.as_sent and self.digests.isdisjoint(own_texts)


def _plain(text: str) -> str:
    """Return the text without what servers change harmlessly, or are being tested for changing."""
    return re.sub(AWKWARD_PATTERN, "", text, flags=re.DOTALL).strip().lower()


@movable
def marked_texts(
    replies: list[Reply], row: Any, templates: Iterable[tuple[str, str]], values: Values
) -> MarkedTexts:
    """Describe our row or, if it has not been told from the others, all that the replies hold."""
    document = row or [reply.json for reply in replies]
    marked = marked_leaves(document, words_of(values))[:_MOST_TEXTS]
    sent_fields, sent_texts = set(), set()
    for field, template in templates:
        sent_fields.add(field)
        with suppress(Unusable):
            sent_texts.add(_plain(render(template, values)))
    has_sent_field = any(sent_fields.intersection(path) for path, _ in leaves_of(document))
    candidates = (text for path, text in marked if not has_sent_field or sent_fields & {*path})
    named = (f"{path[-1:]} {_plain(text)}".encode(errors="replace") for path, text in marked)
    return MarkedTexts(
        fields=frozenset(key for path, _ in marked for key in path),
        digests=frozenset(hashlib.sha256(text).hexdigest()[:8] for text in named),
        as_sent=any(_plain(text) in sent_texts for text in candidates),
    )
