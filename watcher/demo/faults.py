"""The faults that the practice site can have, and which of them are on."""

from collections import defaultdict
from collections.abc import Callable, Iterable

FAULTS = {
    "stale-read": "Writes do not invalidate the cached article.",
    "stale-list": "Writes do not invalidate cached lists of articles.",
    "default-published": "An article created without a status is published, not a draft.",
    "bare-delete": "Deleting an article answers 200 with an empty object.",
    "short-token": "New access tokens last 300 seconds, not 3600.",
    "session-cap": "The articles API answers 429 with Retry-After.",
    "pool-exhausted": "The articles API answers 503: connection pool exhausted.",
    "quota-spent": "The models answer 429, and the body says that the quota is spent.",
    "rate-limited": "The models answer 429, and the body says to slow down.",
    "stream-cut": "A streamed answer stops half-way, with no error and no end marker.",
    "json-fenced": "The model wraps its JSON in code fences.",
    "json-field-missing": "The model's JSON has no total.",
    "unstable-answers": "The same question gets differently worded answers.",
    "damaged-paragraphs": "A translation's paragraphs run together.",
    "empty-translation": "A translation finishes normally, with no text.",
    "image-refused": "The safety system rejects every request for an image.",
    "edit-unchanged": "An image edit returns its input.",
    "video-as-words": "generateContent describes the video, and attaches none.",
}


class UnknownFault(ValueError):
    def __init__(self, name: str) -> None:
        super().__init__(f"unknown fault {name!r}; the known ones are {', '.join(FAULTS)}")


class Faults:
    """Every use checks the name, so that a misspelt fault cannot pass for one that is off."""

    def __init__(self, on: Iterable[str] = ()) -> None:
        self._on = {_known(name) for name in on}
        self._repairs: defaultdict[str, list[Callable[[], None]]] = defaultdict(list)

    def __contains__(self, name: str) -> bool:
        return _known(name) in self._on

    def switch(self, name: str, on: bool) -> None:
        if on:
            self._on.add(_known(name))
            return
        self._on.discard(_known(name))
        for repair in self._repairs[name]:
            repair()

    def when_switched_off(self, name: str, repair: Callable[[], None]) -> None:
        """Register what undoes the damage that a fault leaves behind."""
        self._repairs[_known(name)].append(repair)


def _known(name: str) -> str:
    if name not in FAULTS:
        raise UnknownFault(name)
    return name
