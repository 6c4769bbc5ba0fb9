"""The faults that the practice site can have, and which of them are on."""

from collections import defaultdict
from collections.abc import Callable, Iterable

FAULTS = {
    "stale-read": "Writes do not invalidate the cached article.",
    "stale-list": "Writes do not invalidate cached lists of articles.",
    "stale-replica": "One replica of eight goes on serving a deleted event.",
    "stale-region": "The cache in Asia goes on serving a deleted note.",
    "delete-ignored": "Deleting an event answers 200, and removes nothing.",
    "update-dropped": "Changing an event answers 200, and saves nothing.",
    "deleted-returns": "A member who was deleted comes back a few seconds later.",
    "old-data-lost": "Loans are saved, and are gone a few seconds later.",
    "revoked-key-works": "A revoked API key is accepted for a few more seconds.",
    "create-doubled": "A proxy repeats each request for a new review, so two are saved.",
    "idempotency-race": "Two requests at once with the same Idempotency-Key make two orders.",
    "webhook-lost": "A new booking is saved, and its webhook is never sent.",
    "webhook-doubled": "The webhook about a cancelled booking is sent twice.",
    "deleted-document-used": "The assistant goes on answering from a deleted document.",
    "document-leaked": "The assistant answers an outsider from someone else's document.",
    "agent-writes-nothing": "The agent says that it has added a task, and adds none.",
    "slow-catalogue": "The catalogue answers in 0.3 s, where it took 0.02 s.",
    "longer-lag": "A deleted shelf is served for 0.8 s, not 0.15 s, which is still allowed.",
    "model-swapped": "Another model answers under the name practice-latest.",
    "model-quantised": "A cheaper copy of the model answers, and reports the same name.",
    "bad-deploy": "Release v42 renames a field of the opening hours.",
    "default-published": "An article created without a status is published, not a draft.",
    "bare-delete": "Deleting an article answers 200 with an empty object.",
    "hidden-tool": "The schema of delete_article has no type, so MCP clients reject the list.",
    "changed-tool": "The tool list_articles gains a required argument.",
    "unknown-tool-calls": "The agent calls tools that do not exist, as its logs show.",
    "short-token": "New access tokens last 300 seconds, not 3600.",
    "session-cap": "The cap on open sessions drops from 1,000 to 2, and a third gets 429.",
    "pool-exhausted": "Searches keep their connection, so the pool of 3 runs out: 503.",
    "missed-job": "The backup job stops running, and nothing logs an error.",
    "wrong-figure": "The report arrives on time, and its total counts one branch twice.",
    "blind-checker": "An edit leaves the glossary checker unable to match anything.",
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
    "chat-sketch-pad": "The chat page has a sketch pad in place of its text box.",
    "chat-rich-composer": "The chat page's text box is a contenteditable element.",
    "chat-draft": "The chat page's text box holds someone's draft.",
    "chat-late-draft": "Someone's draft is restored when a file is attached.",
    "chat-tool-name": "Choosing a feature puts its name into the text box.",
    "chat-menu-inert": "The chat page's menus open, and a click chooses nothing.",
    "chat-option-missing": "The model Sage is not offered.",
    "chat-option-doubled": "The model Sage is offered twice.",
    "chat-choice-undone": "Choosing a feature resets the model.",
    "chat-new-chat": "Changing the model opens a dialog that asks for a new chat.",
    "chat-native-confirm": "Changing the model asks for a new chat in the browser's own dialog.",
    "chat-login-wall": "The chat page asks for a login.",
    "chat-captcha": "The chat page shows a captcha.",
    "chat-late-captcha": "The chat page shows a captcha once a prompt is sent.",
    "chat-swallowed": "A prompt reaches the server, and the page shows no sign of it.",
    "chat-never-finishes": "The chat page stays busy after its answer.",
    "chat-error": "The chat page shows an error in place of the answer.",
    "chat-limit": "The assistant says that the limit has been reached.",
    "chat-garbled-once": "The assistant's first answer to a question is nonsense.",
    "chat-redrawn": "The chat page builds every message anew at each update.",
    "chat-old-refusal": "New conversations begin with an earlier refusal.",
    "chat-old-image": "New conversations begin with an earlier image.",
    "chat-image-reused": "The assistant offers an earlier image as the result.",
    "chat-upload-echoed": "The assistant offers the uploaded image as the result.",
    "chat-image-refused": "The assistant says that it cannot create images.",
    "chat-late-image": "An image comes two seconds after the words that announce it.",
    "chat-broken-image": "The assistant's image is cut off half-way.",
    "chat-file-gone": "The URL of an image or a video answers 404.",
    "chat-video-as-words": "The assistant describes the video, and attaches none.",
}


class UnknownFault(ValueError):
    def __init__(self, name: str) -> None:
        super().__init__(f"unknown fault {name!r}; the known ones are {', '.join(FAULTS)}")


class Faults:
    """The faults that are on. Every use checks the name, so a misspelt one cannot pass for off."""

    def __init__(self, on: Iterable[str] = ()) -> None:
        self._on = {_known(name) for name in on}
        self._effects: defaultdict[tuple[str, bool], list[Callable[[], None]]] = defaultdict(list)

    def __contains__(self, name: str) -> bool:
        return _known(name) in self._on

    def switch(self, name: str, on: bool) -> None:
        (self._on.add if on else self._on.discard)(_known(name))
        for effect in self._effects[name, on]:
            effect()

    def when_switched_on(self, name: str, damage: Callable[[], None]) -> None:
        self._effects[_known(name), True].append(damage)

    def when_switched_off(self, name: str, repair: Callable[[], None]) -> None:
        """Register what undoes the damage that a fault leaves behind."""
        self._effects[_known(name), False].append(repair)


def _known(name: str) -> str:
    if name not in FAULTS:
        raise UnknownFault(name)
    return name
