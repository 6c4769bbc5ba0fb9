"""Tells our own object from one that only quotes its marker, such as a reply to our article."""

import hashlib
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from watcher.base.templates import Unusable, Values, render
from watcher.checks.bounds import movable
from watcher.kinds.cycle.contents import is_page, without_sidebars
from watcher.kinds.cycle.revisits.settings import AWKWARD_PATTERN
from watcher.kinds.cycle.rows import KeyPath, leaves_of, marked_leaves
from watcher.kinds.cycle.sightings import words_of
from watcher.model.debt import ANY_MARKER
from watcher.model.evidence import NOT_JSON, Reply

_MOST_TEXTS = 10
_PUNCTUATION = " .'\"`"
_TITLE = 3
"""A sent text of more words than this is an instruction, and not itself the text to write."""
_BREAKS = re.compile(r"[<>\n]")


@dataclass(frozen=True)
class MarkedTexts:
    """The texts of one object that hold our marker or a revision."""

    fields: frozenset[str] = frozenset()
    digests: frozenset[str] = frozenset()
    """One for each text, together with the name of its field."""
    as_sent: bool = False
    """One of them is exactly what we sent, in the field that we sent it in."""
    as_asked: bool = False
    """One of them is a text that we may have asked an agent to write."""
    has_no_fields: bool = False
    """The reply is plain text, which does not show where a value begins and ends."""

    def are_a_quotation(self, own_texts: Collection[str]) -> bool:
        """Return whether none of them is what we sent, or what our object once showed."""
        if self.as_sent or not self.digests or (self.has_no_fields and not own_texts):
            return False
        return self.digests.isdisjoint(own_texts)


def plain(text: str) -> str:
    """Return the text without what servers change harmlessly, or are being tested for changing."""
    return re.sub(AWKWARD_PATTERN, "", text, flags=re.DOTALL).strip().lower()


def sent_texts(templates: Sequence[tuple[str, str]], values: Values) -> set[str]:
    """Return each text in which we sent the marker or a revision, made `plain`."""
    sent = set()
    for _, template in templates:
        with suppress(Unusable):
            sent.add(plain(render(template, values)))
    return sent


def is_as_asked(text: str, sent: Collection[str]) -> bool:
    """Return whether a text is word for word in a request to an agent, as a title would be.

    Neither a whole instruction nor the bare marker counts, since a ticket may quote them.
    """
    text, wholes = text.strip(_PUNCTUATION), (whole.strip(_PUNCTUATION) for whole in sent)
    if ANY_MARKER.fullmatch(text):
        return False
    return any(text in whole and (text != whole or len(text.split()) <= _TITLE) for whole in wholes)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


@movable
def marked_texts(
    replies: list[Reply],
    row: Any,
    templates: Sequence[tuple[str, str]],
    id_fields: Sequence[str],
    values: Values,
) -> MarkedTexts:
    """Describe our row or, if it has not been told from the others, all that the replies hold."""
    sent = sent_texts(templates, values)
    if replies[0].json is NOT_JSON:
        return _in_a_text(replies, sent, words_of(values))
    document, sent_fields = row or [reply.json for reply in replies], {f for f, _ in templates}
    paths = {path for path, _ in leaves_of(document)}
    has_sent_field = any(map(sent_fields.intersection, paths))
    marked = marked_leaves(document, words_of(values))[:_MOST_TEXTS]
    digests, as_sent = set(), False
    for path, text in marked:
        is_embedded = _is_embedded(path, paths, id_fields)
        digests.add(_digest(f"{path if is_embedded else path[-1:]} {plain(text)}"))
        is_in_our_field = not has_sent_field or not sent_fields.isdisjoint(path)
        as_sent |= is_in_our_field and not is_embedded and plain(text) in sent
    fields = frozenset(key for path, _ in marked for key in path)
    as_asked = any(is_as_asked(plain(text), sent) for _, text in marked)
    return MarkedTexts(fields, frozenset(digests), as_sent, as_asked)


def _is_embedded(path: KeyPath, paths: Collection[KeyPath], id_fields: Sequence[str]) -> bool:
    """Return whether an enclosing object has the same field itself, as for `previous.title`."""
    for depth in range(len(path) - 1):
        outer = path[:depth]
        same_fields = (outer + path[start:] for start in range(depth + 1, len(path)))
        has_an_id = any((*outer, name) in paths for name in id_fields)
        if has_an_id and any(field in paths for field in same_fields):
            return True
    return False


def _in_a_text(replies: list[Reply], sent: Collection[str], words: Sequence[str]) -> MarkedTexts:
    """The texts are the lines, or the pieces between tags, up to the word after the marker."""
    bodies = (without_sidebars(reply, words) for reply in replies)
    pieces = (piece for body in bodies for piece in _BREAKS.split(body.decode(errors="replace")))
    marked = [plain(piece) for piece in pieces if words[0] in piece][:_MOST_TEXTS]
    beginnings = []
    for piece in marked:
        before, _, after = piece.partition(words[0])
        following = [word for word in after.split() if word not in words][:1]
        # Numbers near it may be counters or times.
        beginnings.append(re.sub(r"\d+", "", f"{before} {following}"))
    return MarkedTexts(
        digests=frozenset(map(_digest, beginnings)),
        as_sent=any(piece in sent for piece in marked),
        has_no_fields=not is_page(replies[0]),
    )
