"""OpenAI's Responses API: text, and images through its image tool."""

from collections.abc import Sequence
from dataclasses import replace

from watcher.kinds.generation.dialects import building, parsing
from watcher.kinds.generation.dialects.dialect import PDF, Attachment, Call, Dialect, Prompt
from watcher.kinds.generation.dialects.errors import failure_of_error
from watcher.kinds.generation.dialects.json_access import at, list_at, name_at, text_at, tokens
from watcher.kinds.llm.answer import Answer, Ending, Want

_INCOMPLETE = {
    "max_output_tokens": Ending.TRUNCATED,
    "max_messages": Ending.TRUNCATED,
    "reasoning_deadline_exceeded": Ending.TRUNCATED,
    "content_filter": Ending.REFUSED,
}
_COMPLETED = "response.completed"
_LAST_EVENTS = (_COMPLETED, "response.incomplete", "response.failed")
_DELTAS = ("response.output_text.delta", "response.refusal.delta")


def _build(prompt: Prompt) -> Call:
    if prompt.options.get("background"):
        raise ValueError("a response made in the background is not polled; remove that option")
    parts = [_part(each) for each in prompt.files("image/", PDF)]
    message = {"role": "user", "content": [{"type": "input_text", "text": prompt.text}, *parts]}
    own = {
        "model": prompt.model,
        "input": [message] if parts else prompt.text,
        "instructions": prompt.system or None,
        "stream": prompt.stream or None,
    }
    body = building.with_options(own, prompt.options)
    if prompt.want is Want.IMAGE:
        body.setdefault("tools", [{"type": "image_generation"}])
    return building.json_call("/responses", body)


def _part(file: Attachment) -> object:
    if file.mime_type == PDF:
        return {"type": "input_file", "filename": file.name, "file_data": file.data_url}
    return {"type": "input_image", "image_url": file.data_url, "detail": "auto"}


def _of_type(items: Sequence[object], *types: str) -> list[object]:
    return [each for each in items if at(each, "type") in types]


def _document(response: object) -> Answer:
    claims_success = at(response, "status") in (None, "completed")
    if claims_success and not isinstance(at(response, "output"), list):
        return parsing.unknown_shape("output", response)
    output = list_at(response, "output")
    messages = [each for each in _of_type(output, "message") if at(each, "phase") != "commentary"]
    parts = [part for each in messages for part in list_at(each, "content")]
    refusals = _of_type(parts, "refusal")
    calls = _of_type(output, "image_generation_call")
    # A preview is never in `result`, so only "failed" rules one out.
    results = [text_at(each, "result") for each in calls if at(each, "status") != "failed"]
    media = tuple(parsing.from_base64(each) for each in results if each)
    ending, detail = _ending(response, messages)
    if ending is Ending.FINISHED and refusals:
        ending, detail = Ending.REFUSED, "the message is a refusal"
    elif ending is Ending.FINISHED and calls and not media:
        ending, detail = Ending.NO_MEDIA, "the image tool gave no result"
    failure = None
    if error := at(response, "error"):
        failure = failure_of_error(error, "the response failed")
    elif not media and (errors := [error for each in calls if (error := at(each, "error"))]):
        failure = failure_of_error(errors[-1], "the image tool failed")
    words = [text_at(each, "text") for each in _of_type(parts, "output_text")]
    return Answer(
        ending=ending,
        detail=detail,
        failure=failure,
        text="".join(words + [text_at(each, "refusal") for each in refusals]),
        media=media,
        model=name_at(response, "model"),
        input_tokens=tokens(at(response, "usage"), "input_tokens"),
        output_tokens=tokens(at(response, "usage"), "output_tokens"),
    )


def _ending(response: object, messages: Sequence[object]) -> tuple[Ending, str]:
    status = at(response, "status")
    if status == "incomplete":
        reason = at(response, "incomplete_details", "reason")
        return parsing.ending_of("incomplete_details.reason", reason, _INCOMPLETE)
    if status != "completed":
        return parsing.ending_of("status", status, {})
    if _of_type(list_at(response, "output"), "function_call", "custom_tool_call"):
        return Ending.UNKNOWN, "the model called a tool, and waits for its result"
    if odd := [each for each in messages if at(each, "status") not in (None, "completed")]:
        return parsing.ending_of("the message's status", at(odd[0], "status"), {})
    return Ending.FINISHED, ""


def _has_output(event: object) -> str:
    delta = text_at(event, "delta") if at(event, "type") in _DELTAS else ""
    return delta or text_at(event, "partial_image_b64") or text_at(event, "item", "result")


def _stream(events: parsing.Events) -> Answer:
    said = "".join(text_at(each, "delta") for each in _of_type(events, *_DELTAS))
    last = next(iter(_of_type(events, *_LAST_EVENTS)), None)
    if last is None:
        model = name_at(events[0], "response", "model") if events else None
        return parsing.broken_off(Answer(text=said, model=model), _COMPLETED, events)
    answer = _document(at(last, "response"))
    if answer.ending is Ending.FINISHED and at(last, "type") != _COMPLETED:
        return replace(answer, ending=Ending.UNKNOWN, detail=f"it ends with {at(last, 'type')}")
    return answer if list_at(last, "response", "output") else replace(answer, text=said)


DIALECT = Dialect(
    base_url=building.OPENAI_URL,
    wants=frozenset({Want.TEXT, Want.JSON, Want.IMAGE}),
    credentials=building.bearer,
    build=_build,
    read=parsing.ReplyParser(_document, _stream, _has_output),
)
