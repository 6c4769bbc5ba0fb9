"""OpenAI's Images API: a new image, or an edit of the attachments."""

from collections.abc import Sequence

from watcher.kinds.generation.dialects import building, parsing
from watcher.kinds.generation.dialects.dialect import Call, Dialect, Prompt
from watcher.kinds.generation.dialects.json_access import at, list_at, name_at, text_at, tokens
from watcher.kinds.llm.answer import Answer, Ending, Want

_COMPLETED = ("image_generation.completed", "image_edit.completed")


def _build(prompt: Prompt) -> Call:
    building.refuse_system(prompt)
    own = {"model": prompt.model, "prompt": prompt.text, "stream": prompt.stream or None}
    body = building.with_options(own, prompt.options)
    if files := prompt.files("image/"):
        return building.form_call("/images/edits", body, "image[]" if files[1:] else "image", files)
    return building.json_call("/images/generations", body)


def _document(document: object) -> Answer:
    if at(document, "data") == []:
        return _answer(document, [])
    answer = _answer(document, list_at(document, "data"))
    return answer if answer.ending is Ending.FINISHED else parsing.unknown_shape("image", document)


def _stream(events: parsing.Events) -> Answer:
    if finals := [event for event in events if at(event, "type") in _COMPLETED]:
        return _answer(finals[-1], finals)
    return parsing.broken_off(Answer(), "completed image", events)


def _answer(document: object, images: Sequence[object]) -> Answer:
    media, urls = [], []
    for image in images:
        url = text_at(image, "url")
        inline = url.partition(";base64,")[2] if url.startswith("data:") else ""
        if encoded := text_at(image, "b64_json") or inline:
            media.append(parsing.from_base64(encoded))
        elif parsing.is_url(url):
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
    base_url=building.OPENAI_URL,
    wants=frozenset({Want.IMAGE}),
    credentials=building.bearer,
    build=_build,
    read=parsing.ReplyParser(_document, _stream, lambda event: bool(at(event, "b64_json"))),
)
