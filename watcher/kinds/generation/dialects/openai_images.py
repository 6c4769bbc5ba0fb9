"""OpenAI's Images API: a new image, or an edit of the attachments."""

from collections.abc import Sequence
from dataclasses import replace

from watcher.kinds.generation.dialects import request_building
from watcher.kinds.generation.dialects.dialect import Call, Dialect, Prompt
from watcher.kinds.generation.dialects.json_access import (
    at,
    from_base64,
    is_url,
    list_at,
    name_at,
    text_at,
    tokens,
)
from watcher.kinds.generation.dialects.reply_parsing import (
    Chunk,
    ReplyParser,
    broken_off,
    first_output_offset,
    unknown_shape,
)
from watcher.kinds.llm.answer import Answer, Ending, Want

_COMPLETED = ("image_generation.completed", "image_edit.completed")


def _build(prompt: Prompt) -> Call:
    request_building.refuse_system(prompt)
    own = {"model": prompt.model, "prompt": prompt.text, "stream": prompt.stream or None}
    body = request_building.with_options(own, prompt.options)
    if files := request_building.attachments(prompt, "image/"):
        return request_building.form_call(
            "/images/edits", body, "image[]" if files[1:] else "image", files
        )
    return request_building.json_call("/images/generations", body)


def _document(document: object) -> Answer:
    if at(document, "data") == []:
        return _answer(document, [])
    answer = _answer(document, list_at(document, "data"))
    return answer if answer.ending is Ending.FINISHED else unknown_shape("image", document)


def _stream(chunks: Sequence[Chunk]) -> Answer:
    first = first_output_offset(chunks, lambda event: text_at(event, "b64_json"))
    finals = [chunk.value for chunk in chunks if at(chunk.value, "type") in _COMPLETED]
    if not finals:
        return broken_off(Answer(first_token_offset=first), "completed image", chunks)
    return replace(_answer(finals[-1], finals), first_token_offset=first)


def _answer(document: object, images: Sequence[object]) -> Answer:
    media, urls = [], []
    for image in images:
        url = text_at(image, "url")
        inline = url.partition(";base64,")[2] if url.startswith("data:") else ""
        if encoded := text_at(image, "b64_json") or inline:
            media.append(from_base64(encoded))
        elif is_url(url):
            urls.append(url)
    return Answer(
        ending=Ending.FINISHED if media or urls else Ending.NO_MEDIA,
        detail="" if media or urls else "the result holds no image",
        media=tuple(media),
        media_urls=tuple(urls),
        model=name_at(document, "model"),
        input_tokens=tokens(at(document, "usage"), "input_tokens"),
        output_tokens=tokens(at(document, "usage"), "output_tokens"),
    )


DIALECT = Dialect(
    base_url=request_building.OPENAI_URL,
    wants=frozenset({Want.IMAGE}),
    credentials=request_building.bearer,
    build=_build,
    read=ReplyParser(_document, _stream),
)
