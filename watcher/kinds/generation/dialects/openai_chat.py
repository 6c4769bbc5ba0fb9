"""OpenAI's chat completions, which most other servers speak too."""

from collections.abc import Sequence

from watcher.kinds.generation.dialects import building, parsing
from watcher.kinds.generation.dialects.dialect import PDF, Attachment, Call, Dialect, Prompt
from watcher.kinds.generation.dialects.json_access import at, list_at, name_at, text_at, tokens
from watcher.kinds.llm.answer import Answer, Ending, Want

_ENDINGS = {"stop": Ending.FINISHED, "length": Ending.TRUNCATED, "content_filter": Ending.REFUSED}


def _build(prompt: Prompt) -> Call:
    parts = [_part(each) for each in prompt.files("image/", PDF)]
    content = [{"type": "text", "text": prompt.text}, *parts] if parts else prompt.text
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    messages = [*system, {"role": "user", "content": content}]
    own = {"model": prompt.model, "messages": messages, "stream": prompt.stream or None}
    return building.json_call("/chat/completions", building.with_options(own, prompt.options))


def _part(file: Attachment) -> object:
    if file.mime_type == PDF:
        return {"type": "file", "file": {"filename": file.name, "file_data": file.data_url}}
    return {"type": "image_url", "image_url": {"url": file.data_url}}


def _choice(document: object) -> object:
    return parsing.first_of(list_at(document, "choices"))


def _document(document: object) -> Answer:
    message = at(_choice(document), "message")
    if not isinstance(message, dict) and at(_choice(document), "finish_reason") != "content_filter":
        return parsing.unknown_shape("choices[0].message", document)
    return _answer([document], "message")


def _has_output(event: object) -> str:
    delta = at(_choice(event), "delta")
    return (text_at(delta, "content") or text_at(delta, "refusal")) if delta else ""


def _stream(events: parsing.Events) -> Answer:
    if parsing.DONE in events:
        return _answer(events[: events.index(parsing.DONE)], "delta")
    return parsing.broken_off(_answer(events, "delta"), parsing.DONE, events)


def _answer(documents: Sequence[object], key: str) -> Answer:
    choices = [_choice(each) for each in documents if at(each, "choices")]
    # The first that is not "stop" decides, so that a later chunk cannot undo it.
    reasons = [reason for each in choices if (reason := at(each, "finish_reason"))]
    reason = min(reasons, key=lambda each: each == "stop", default=None)
    ending, detail = parsing.ending_of("finish_reason", reason, _ENDINGS)
    refusal = "".join(text_at(each, key, "refusal") for each in choices)
    if refusal:
        ending, detail = Ending.REFUSED, "the message is a refusal"
    elif not all(isinstance(at(each, key, "content"), str | None) for each in choices):
        ending, detail = Ending.UNKNOWN, f"{key}.content is not text"
    usage = parsing.last_at(documents, "usage")
    return Answer(
        ending=ending,
        detail=detail,
        text="".join(text_at(each, key, "content") for each in choices) + refusal,
        model=name_at(parsing.last_at(documents, "model")),
        fingerprint=name_at(parsing.last_at(documents, "system_fingerprint")),
        input_tokens=tokens(usage, "prompt_tokens"),
        output_tokens=tokens(usage, "completion_tokens"),
    )


DIALECT = Dialect(
    base_url=building.OPENAI_URL,
    wants=frozenset({Want.TEXT, Want.JSON}),
    credentials=building.bearer,
    build=_build,
    read=parsing.ReplyParser(_document, _stream, _has_output),
)
