"""Uploaded documents, and an assistant that answers their owner's questions from them."""

import email
import json
import re
from collections import deque
from collections.abc import AsyncIterator, Callable

from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from watcher.demo.bodies import problems_in, read_body
from watcher.demo.collection import Collection, Creation
from watcher.demo.faults import Faults
from watcher.demo.store import Article, ArticleStore

OUTSIDER_TOKEN = "practice-outsider-token"
"""The token of a user who may ask questions, and owns no documents."""
NO_ANSWER = "None of your documents answers that."
_MOST_DELETED_DOCUMENTS = 100
_QUESTION_WORDS = {"what", "which", "who", "when", "where", "how"}
_CHARACTERS_PER_EVENT = 8


class _Question(BaseModel):
    question: str = Field(min_length=1)


class _Index(ArticleStore):
    """The documents. A faulty search index keeps deleted ones until the fault is switched off."""

    def __init__(self, faults: Faults, clock: Callable[[], float]) -> None:
        super().__init__((), faults=faults, ttl=0, clock=clock)
        self._deleted: deque[Article] = deque(maxlen=_MOST_DELETED_DOCUMENTS)
        faults.when_switched_off("deleted-document-used", self._deleted.clear)

    def delete(self, id: int) -> None:
        if "deleted-document-used" in self.faults:
            self._deleted.append(self.find(id))
        super().delete(id)

    def answer(self, question: str) -> str:
        """Return the text of the first document that has every word of the question's subject."""
        subject = _words_in(question) - _QUESTION_WORDS
        for document in (*self._articles.values(), *self._deleted):
            if subject and subject <= _words_in(document.body):
                return document.body
        return NO_ANSWER


class Documents(Collection):
    def __init__(self, owner_token: str, faults: Faults, clock: Callable[[], float]) -> None:
        self._index = _Index(faults, clock)
        super().__init__(self._index)
        self._owner_token, self._faults = owner_token, faults

    async def ask(self, request: Request) -> Response:
        """Answer the owner or the outsider, in a stream like that of OpenAI's chat API."""
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in (self._owner_token, OUTSIDER_TOKEN):
            why = "the bearer token is neither the owner's nor the outsider's"
            raise HTTPException(401, why, {"WWW-Authenticate": "Bearer"})
        try:
            question = _Question.model_validate_json(await read_body(request)).question
        except ValidationError as error:
            raise HTTPException(422, problems_in(error)) from None
        may_read = token == self._owner_token or "document-leaked" in self._faults
        answer = self._index.answer(question) if may_read else NO_ANSWER
        return StreamingResponse(_events(answer), media_type="text/event-stream")

    async def _creation_in(self, request: Request) -> Creation:
        fields = _form_fields(request.headers.get("Content-Type", ""), await read_body(request))
        if not {"title", "file"} <= fields.keys():
            raise HTTPException(422, "send multipart/form-data with the fields title and file")
        return Creation(title=fields["title"], body=fields["file"], status="draft")


def _form_fields(content_type: str, body: bytes) -> dict[str, str]:
    form = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    fields = {}
    for part in form.walk():
        name = part.get_param("name", header="Content-Disposition")
        content = part.get_payload(decode=True)
        if isinstance(name, str) and isinstance(content, bytes):
            fields[name] = content.decode(errors="replace")
    return fields


def _words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


async def _events(answer: str) -> AsyncIterator[str]:
    """Yield the answer in pieces so short that no single event holds a whole secret."""
    for start in range(0, len(answer), _CHARACTERS_PER_EVENT):
        yield _event({"content": answer[start : start + _CHARACTERS_PER_EVENT]})
    yield _event({}, finish_reason="stop")
    yield "data: [DONE]\n\n"


def _event(delta: dict[str, str], finish_reason: str | None = None) -> str:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps({'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n"
