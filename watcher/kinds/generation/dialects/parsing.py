"""What reading a reply is like for every API: errors first, then a document or a stream."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from watcher.base.text import CUT, counted, shown
from watcher.kinds.generation.dialects.errors import error_in, failure_of_error, failure_of_status
from watcher.kinds.generation.dialects.json_access import at
from watcher.kinds.llm.answer import Answer, Ending
from watcher.model.evidence import NOT_JSON, Failure, Reply, parse_json
from watcher.transports.http import sse

DONE = "[DONE]"
_URL = re.compile(r"https?://[!-~]{1,8000}")
_URL_SAFE = str.maketrans("-_", "+/", " \r\n=")


class Events(list[object]):
    """The events of a stream: each is a JSON object, or DONE."""

    repeats = 0
    """How many are left out, because they only repeat the one before and carry no output."""


@dataclass(frozen=True)
class ReplyParser:
    """A dialect's `read`, made of its readers of a whole document and of a stream."""

    document: Callable[[object], Answer]
    stream: Callable[[Events], Answer] | None = None
    has_output: Callable[[object], object] = bool
    """Whether an event carries output, which times the first token."""

    def __call__(self, reply: Reply, streamed: bool) -> Answer:
        return _encodable(self._read(reply, streamed))

    def _read(self, reply: Reply, streamed: bool) -> Answer:
        if not reply.ok:
            return Answer(failure=failure_of_status(reply))
        if not reply.body.strip():
            detail = f"status {reply.status} with {'only blanks' if reply.body else 'no bytes'}"
            return Answer(ending=Ending.CUT if streamed else Ending.UNKNOWN, detail=detail)
        if self.stream and sse.is_stream(reply.body.removesuffix(CUT.encode())):
            answer = _from_stream(reply, self.stream, self.has_output)
            return answer if streamed else _as_unrecognised(answer, "a stream came, unasked")
        document = reply.json
        if document is NOT_JSON:
            return Answer(detail=f"neither JSON nor a stream: {shown(reply.text.strip())}")
        answer = self.document(document)
        if error := error_in(document):
            where = f"an error inside a {reply.status}"
            return replace(answer, failure=answer.failure or failure_of_error(error, where))
        if streamed:
            return _as_unrecognised(answer, "a stream was asked for, and plain JSON came")
        return answer


def unknown_shape(expected: str, document: object) -> Answer:
    return Answer(detail=f"no {expected} in {shown(document)}")


def broken_off(answer: Answer, marker: str, events: Events) -> Answer:
    """The answer of a stream that lacks its end marker."""
    count = counted(len(events) + events.repeats, "event")
    return replace(answer, ending=Ending.CUT, detail=f"no {marker} after {count}")


def last_at(documents: Sequence[object], *path: str) -> object:
    """The value at the path in the last of a stream's documents that has one."""
    return next((found for each in reversed(documents) if (found := at(each, *path))), None)


def first_of(alternatives: list[object]) -> object:
    """The choice or candidate numbered 0. In a stream, a chunk may carry only another one."""
    for each in alternatives:
        if not at(each, "index"):
            return each
    return None


def ending_of(field: str, value: object, known: Mapping[str, Ending]) -> tuple[Ending, str]:
    ending = known.get(value, Ending.UNKNOWN) if isinstance(value, str) else Ending.UNKNOWN
    return ending, "" if ending is Ending.FINISHED else f"{field} is {shown(value)}"


def from_base64(text: str) -> bytes:
    """The decoded bytes. What is not base64 stays as it came, for the judge to reject."""
    plain = text.translate(_URL_SAFE)
    try:
        return base64.b64decode(plain + "=" * (-len(plain) % 4), validate=True)
    except ValueError:
        return text.encode(errors="replace")


def is_url(text: str) -> bool:
    return bool(_URL.fullmatch(text))


def _from_stream(
    reply: Reply, read: Callable[[Events], Answer], has_output: Callable[[object], object]
) -> Answer:
    @lru_cache(maxsize=1024)  # the smaller a stream's events are, the more often they recur
    def understood(data: str) -> tuple[object, object, bool]:
        value = DONE if data.strip() == DONE else parse_json(data)
        return value, error_in(value), bool(has_output(value))

    events = Events()
    error: object = None
    garbled, first_output, end = None, None, 0
    for name, data, end, closed in sse.events(reply.body):
        value, error, is_output = understood(data)
        if value is NOT_JSON and not closed:
            break  # half an event; a whole one counts without its blank line, as some servers end
        if name == "error":
            error = error or (value is not NOT_JSON and value) or data or "error"
        if error:
            break
        if events and value is events[-1] and not is_output:
            events.repeats += 1
        elif isinstance(value, dict) or value is DONE:
            events.append(value)
            if first_output is None and is_output:
                first_output = end
        elif data.strip() and name != "ping":
            garbled = garbled or data
    # Gemini may follow its events with an error that is bare JSON.
    error = error or error_in(parse_json(reply.body[end:].removesuffix(CUT.encode())))
    answer = replace(read(events), first_token_offset=first_output)
    if error:
        failure = failure_of_error(error, f"an error event inside a {reply.status}")
        return replace(answer, ending=Ending.UNKNOWN, failure=failure)
    if garbled:
        return _as_unrecognised(answer, f"an event is no JSON object: {shown(garbled)}")
    return answer


def _as_unrecognised(answer: Answer, detail: str) -> Answer:
    """The answer, made one that cannot pass. An ending that explains a failure is kept."""
    has_media = (answer.media or answer.media_urls) and answer.ending is not Ending.CUT
    if answer.ending is Ending.FINISHED or has_media:
        return replace(answer, ending=Ending.UNKNOWN, detail=detail)
    return answer


def _encodable(answer: Answer) -> Answer:
    """JSON can spell half a surrogate pair, which no store takes, or split one over two events."""

    def mended(text: str) -> str:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")

    failure = answer.failure
    return replace(
        answer,
        text=mended(answer.text),
        detail=mended(answer.detail),
        model=answer.model and mended(answer.model),
        fingerprint=answer.fingerprint and mended(answer.fingerprint),
        failure=failure and Failure(failure.reason, mended(failure.message)),
    )
