"""OpenAI's chat completions, which most other servers speak too."""

from collections.abc import Sequence
from dataclasses import replace

from watcher.kinds.generation.dialects import request_building
from watcher.kinds.generation.dialects.dialect import Attachment, Call, Dialect, Prompt
from watcher.kinds.generation.dialects.json_access import (
    at,
    ending_of,
    first_of,
    last_at,
    list_at,
    name_at,
    text_at,
    tokens,
)
from watcher.kinds.generation.dialects.reply_parsing import (
    DONE,
    Chunk,
    ReplyParser,
    broken_off,
    first_output_offset,
    unknown_shape,
)
from watcher.kinds.llm.answer import Answer, Ending, Want

_ENDINGS = {"stop": Ending.FINISHED, "length": Ending.TRUNCATED, "content_filter": Ending.REFUSED}


def _build(prompt: Prompt) -> Call:
    parts = [
        _part(each) for each in request_building.attachments(prompt, "image/", request_building.PDF)
    ]
    content = [{"type": "text", "text": prompt.text}, *parts] if parts else prompt.text
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    messages = [*system, {"role": "user", "content": content}]
    own = {"model": prompt.model, "messages": messages, "stream": prompt.stream or None}
    return request_building.json_call(
        "/chat/completions", request_building.with_options(own, prompt.options)
    )


def _part(file: Attachment) -> object:
    if file.mime_type == request_building.PDF:
        return {
            "type": "file",
            "file": {"filename": file.name, "file_data": request_building.data_url(file)},
        }
    return {"type": "image_url", "image_url": {"url": request_building.data_url(file)}}


def _choice(document: object) -> object:
    return first_of(list_at(document, "choices"))


def _document(document: object) -> Answer:
    message = at(_choice(document), "message")
    if not isinstance(message, dict) and at(_choice(document), "finish_reason") != "content_filter":
        return unknown_shape("choices[0].message", document)
    return _answer([document], "message")


def _stream(chunks: Sequence[Chunk]) -> Answer:
    def has_output(value: object) -> str:
        delta = at(_choice(value), "delta")
        return text_at(delta, "content") or text_at(delta, "refusal")

    values = [chunk.value for chunk in chunks]
    end = values.index(DONE) if DONE in values else None
    answer = replace(
        _answer(values[:end], "delta"), first_token_offset=first_output_offset(chunks, has_output)
    )
    return broken_off(answer, DONE, chunks) if end is None else answer


def _answer(documents: Sequence[object], key: str) -> Answer:
    choices = [_choice(each) for each in documents]
    # The first that is not "stop" decides, so that a later chunk cannot undo it.
    reasons = [reason for each in choices if (reason := at(each, "finish_reason"))]
    reason = min(reasons, key=lambda each: each == "stop", default=None)
    ending, detail = ending_of("finish_reason", reason, _ENDINGS)
    refusal = "".join(text_at(each, key, "refusal") for each in choices)
    if refusal:
        ending, detail = Ending.REFUSED, "the message is a refusal"
    elif not all(isinstance(at(each, key, "content"), str | None) for each in choices):
        ending, detail = Ending.UNKNOWN, f"{key}.content is not text"
    usage = last_at(documents, "usage")
    return Answer(
        ending=ending,
        detail=detail,
        text="".join(text_at(each, key, "content") for each in choices) + refusal,
        model=name_at(last_at(documents, "model")),
        fingerprint=name_at(last_at(documents, "system_fingerprint")),
        input_tokens=tokens(usage, "prompt_tokens"),
        output_tokens=tokens(usage, "completion_tokens"),
    )


DIALECT = Dialect(
    base_url=request_building.OPENAI_URL,
    wants=frozenset({Want.TEXT, Want.JSON}),
    credentials=request_building.bearer,
    build=_build,
    read=ReplyParser(_document, _stream),
)
