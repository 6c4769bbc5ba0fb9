"""Gemini's Interactions API, for video. It answers at once, or with a job to read again."""

import re
from dataclasses import replace
from urllib.parse import quote

from watcher.kinds.generation.dialects import building, gemini, parsing
from watcher.kinds.generation.dialects.dialect import Call, Dialect, Prompt
from watcher.kinds.generation.dialects.errors import failure_of_error
from watcher.kinds.generation.dialects.json_access import at, list_at, name_at, text_at, tokens
from watcher.kinds.llm.answer import Answer, Ending, Want
from watcher.model.reasons import Reason

_NAME = r"[A-Za-z0-9_][A-Za-z0-9_=-]{0,999}"
_FILE = re.compile(rf"files/{_NAME}")
_STORED = re.compile(rf"(?:^|/)({_FILE.pattern})(?::download|$)")
_ENDINGS = {
    "completed": Ending.FINISHED,
    **dict.fromkeys(("queued", "in_progress"), Ending.PENDING),
    **dict.fromkeys(("incomplete", "budget_exceeded", "requires_continuation"), Ending.TRUNCATED),
}
_FILE_STATES = {"ACTIVE": Ending.FINISHED, "PROCESSING": Ending.PENDING}
_CODES = {
    Reason.QUOTA_EXHAUSTED: "quota_exceeded",
    Reason.REFUSED: """(image_)?(safety|recitation|prohibited_content) | language | spii | blocklist
        | image_other | content_blocked""",
    Reason.MEDIA_UNAVAILABLE: "no_image",
    Reason.AUTH_REJECTED: "authentication | permission_denied",
    Reason.RATE_LIMITED: "too_many_requests",
    Reason.SERVER_ERROR: "service_unavailable | deadline_exceeded",
}


def _build(prompt: Prompt) -> Call:
    if prompt.stream:
        raise ValueError("a video is not streamed; remove `stream`")
    options = dict(prompt.options)
    if not isinstance(wanted := options.pop("response_format", {}), dict):
        raise ValueError("`response_format` in `options` must be a mapping")
    files = [
        {
            "type": each.mime_type.partition("/")[0],
            "data": each.in_base64,
            "mime_type": each.mime_type,
        }
        for each in prompt.files("image/", "video/")
    ]
    turn = {"type": "user_input", "content": [*files, {"type": "text", "text": prompt.text}]}
    own = {
        "model": prompt.model,
        "input": [turn] if files else prompt.text,
        "system_instruction": prompt.system or None,
        "response_format": {"type": "video", **wanted},
    }
    return building.json_call("/interactions", building.with_options(own, options))


def _job_path(job: str) -> str:
    escaped = quote(job, safe="").replace(".", "%2E")
    return f"/{job}" if _FILE.fullmatch(job) else f"/interactions/{escaped}"


def _document(document: object) -> Answer:
    if _FILE.fullmatch(text_at(document, "name")):
        return _file(document)
    status, job = at(document, "status"), text_at(document, "id")
    if status is None or (status == "completed" and not isinstance(at(document, "steps"), list)):
        return parsing.unknown_shape("interaction", document)
    ending, detail = parsing.ending_of("status", status, _ENDINGS)
    if not re.fullmatch(_NAME, job) and ending is Ending.PENDING:
        return parsing.unknown_shape("id that can be read again", document)
    # The other steps hold the prompt's own media, and the model's thinking.
    steps = [each for each in list_at(document, "steps") if at(each, "type") == "model_output"]
    parts = [part for step in steps for part in list_at(step, "content")]
    videos = [each for each in parts if at(each, "type") == "video"]
    inline = [text_at(each, "data") for each in videos]
    links = [text_at(each, "uri") for each in videos if not text_at(each, "data")]
    errors = [error for step in steps if (error := at(step, "error"))] + list_at(document, "errors")
    if status in ("failed", "cancelled"):
        errors.append(f"its status is {status}, and no cause is given")
    failed = errors and ending is not Ending.PENDING and not (videos and status == "completed")
    answer = Answer(
        ending=ending,
        detail=detail,
        failure=failure_of_error(errors[0], "the interaction failed", _CODES) if failed else None,
        text="".join(text_at(each, "text") for each in parts if at(each, "type") == "text"),
        media=tuple(parsing.from_base64(each) for each in inline if each),
        job=job if re.fullmatch(_NAME, job) else None,
        model=name_at(document, "model"),
        input_tokens=tokens(at(document, "usage"), "total_input_tokens"),
        output_tokens=tokens(at(document, "usage"), "total_output_tokens", "total_thought_tokens"),
    )
    if ending is not Ending.FINISHED or answer.media or not links:
        return answer
    if stored := _STORED.search(links[0]):  # it can be downloaded only once it is active
        return replace(answer, ending=Ending.PENDING, detail="its file is not ready", job=stored[1])
    if urls := tuple(filter(parsing.is_url, links)):
        return replace(answer, media_urls=urls)
    return parsing.unknown_shape("video that can be downloaded", videos)


def _file(file: object) -> Answer:
    ending, detail = parsing.ending_of("the file's state", at(file, "state"), _FILE_STATES)
    url = text_at(file, "downloadUri") or f"{text_at(file, 'uri')}:download?alt=media"
    if ending is Ending.FINISHED and not parsing.is_url(url):
        return parsing.unknown_shape("downloadUri", file)
    urls = (url,) if ending is Ending.FINISHED else ()
    return Answer(ending=ending, detail=detail, media_urls=urls, job=text_at(file, "name"))


DIALECT = Dialect(
    base_url=gemini.DIALECT.base_url,
    wants=frozenset({Want.VIDEO}),
    credentials=gemini.DIALECT.credentials,
    build=_build,
    read=parsing.ReplyParser(_document, codes=_CODES),
    job_path=_job_path,
)
