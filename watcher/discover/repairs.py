"""What a failed trial says about a guess. What may be the target's fault teaches nothing."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from watcher.base.templates import is_identifier, protect
from watcher.base.text import clip
from watcher.discover.bodies import Keys
from watcher.discover.candidates import Candidate, likely_ids
from watcher.discover.names import json_path, words
from watcher.discover.schemas import mapping, sequence, text
from watcher.model.evidence import Reply, Visit

_MOST_IDS = 6
_GONE = {"deleted", "removed", "trash", "trashed", "expired", "archived", "destroyed", "cancelled"}
_THROTTLED = re.compile(r"\brate|limit|quota|throttl|too many|again|busy|abuse|expired", re.I)
_PASSING = re.compile(r"rate|limit|time|unavail|internal|again|auth|denied|connect|busy", re.I)


class Attempt:
    """The visits of one run."""

    def __init__(self, visits: Sequence[Visit], summary: str) -> None:
        self._visits, self.summary = visits, summary
        self.marker = str(visits[0].values["marker"]) if visits else ""

    def replies(self, step: str, after: str | None = None, before: str = "") -> list[Reply]:
        """Those to a step, between the first visits of two others."""
        names = [each.step for each in self._visits]
        if after is not None and after not in names:
            return []
        start = names.index(after) if after else 0
        end = names.index(before) if before in names else len(names)
        return [v.reply for v in self._visits[start:end] if v.step == step and v.reply]

    def showed(self, step: str, after: str | None = None, before: str = "") -> bool:
        return any(e.ok and e.mentions(self.marker) for e in self.replies(step, after, before))

    @property
    def created(self) -> Reply | None:
        """The reply to `create`, or to its `done`."""
        return next(reversed(self.replies("create") + self.replies("create.done")), None)

    @property
    def revision(self) -> str:
        return str(self._visits[-1].values["revision"])

    def other_ids(self, candidate: Candidate) -> list[Keys]:
        """Where the id could be, if the object was made and its read never showed it."""
        reply = self.created
        if not reply or not reply.ok or self.showed("read", before="delete"):
            return []
        found = likely_ids(candidate.id_name, _scalars(reply.json))[:_MOST_IDS]
        return [keys for keys in [*found, ()] if keys != candidate.draft().id]


def _scalars(document: Any, place: Keys = ()) -> Iterator[Keys]:
    for key, value in mapping(document).items():
        if is_identifier(value):
            yield (*place, key)
        elif not place:
            yield from _scalars(value, (key,))


def learn(candidate: Candidate, attempt: Attempt) -> bool:
    """Change the guesses by what was seen. False if there was nothing to learn."""
    guesses, reply = candidate.guesses, attempt.created
    if reply and not reply.ok:
        rejected = reply.is_error or reply.status in (400, 422)
        named = _demanded(reply, candidate.draft().optional) if rejected else iter(())
        wanted = next((keys for keys in named if keys not in guesses.demanded), None)
        guesses.demanded += [wanted] if wanted else []
        return bool(wanted)
    steps = candidate.draft().sections["steps"]
    dropped = {name: why for name, why in _misfits(attempt) if name in steps}
    guesses.dropped |= dropped
    absent = _absent(attempt)
    is_new = absent is not None and absent != steps["read"].get("absent")
    guesses.absent = absent or guesses.absent
    return bool(dropped) or is_new


def _demanded(reply: Reply, optional: Sequence[Keys]) -> Iterator[Keys]:
    """The fields that an error names. A validator's list of errors also echoes what was sent."""
    details = [mapping(each) for each in sequence(mapping(reply.json).get("detail"))]
    for each in (each for each in details if each.get("type") == "missing"):
        if keys := tuple(filter(text, sequence(each.get("loc"))[1:])):
            yield keys
    said = " ".join(f"{e.get('loc')} {e.get('msg')}" for e in details) or reply.text[:5000]
    if isinstance(document := reply.json, dict) and not details:
        # Its own keys, such as `message`, name no field, unless they hold that field's errors.
        said = " ".join(f"{k if isinstance(v, list) else ''} {v}" for k, v in document.items())
    tokens = ["".join(words(each)) for each in re.findall(r"[\w-]+", said[:5000])]
    named = {"".join(words(keys[-1])): keys for keys in optional}
    yield from (named[token] for token in tokens if token in named)


def _absent(attempt: Attempt) -> dict[str, Any] | None:
    """What every read after an accepted delete gave, if that can mean that the object is gone."""
    before, after = attempt.replies("read", "create", "delete"), attempt.replies("read", "delete")
    deleted = attempt.replies("delete")
    if not (after and deleted and deleted[0].ok and attempt.showed("read", "create", "delete")):
        return None
    first = after[0]
    if first.is_error:
        phrase = max(re.findall(r"[A-Za-z][A-Za-z ]*[A-Za-z]", first.text[:500]) or [""], key=len)
        if len(phrase) > 5 and attempt.marker not in phrase and not _PASSING.search(first.text):
            return {"is_error": True, "text": {"contains": phrase}}
    elif first.status in (400, 403, 422):
        is_throttled = first.header("retry-after") or _THROTTLED.search(first.text)
        return None if is_throttled else {"status": first.status}
    elif first.ok:
        was = dict(_leaves(before[-1].json))
        for keys, value in _leaves(first.json):
            if value == was.get(keys):
                continue
            if value is True and _GONE.intersection(words(keys[-1])):
                return {"json": {json_path(keys): True}}
            if text(value).lower() in _GONE:
                return {"json": {json_path(keys): protect(value)}}
            if value and _GONE.intersection(words(keys[-1])) and not was.get(keys):
                return {"json": {json_path(keys): {"min_length": 1}}}
    return None


def _leaves(document: Any, place: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in mapping(document).items():
        yield (*place, key), value
        yield from () if place else _leaves(value, (key,))


def _misfits(attempt: Attempt) -> Iterator[tuple[str, str]]:
    """The steps that do not work as the spec has them. One that is only stale stays."""
    for name in ("list", "find", "update"):
        replies = attempt.replies(name, before="delete")
        refused = [e for e in replies if e.is_error or e.status in (400, 403, 404, 405, 415, 422)]
        if refused and len(refused) == len(replies):
            yield name, f"it was refused: {clip(refused[0].text.strip())}"
    answered = all(each.ok for each in attempt.replies("list"))
    if attempt.showed("list", before="create"):
        yield "list", "it shows the marker before the object exists."
    elif answered and attempt.showed("read", "create") and not attempt.showed("list", "create"):
        yield "list", "it never showed the new object. If it should have, that is a fault."
    updates = attempt.replies("update")
    heard = [*updates, *attempt.replies("read", "update", "delete")]
    if updates and updates[0].ok and not any(each.mentions(attempt.revision) for each in heard):
        yield "update", "no reply showed the change. If one should have, that is a fault."
