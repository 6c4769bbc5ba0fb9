"""Gemini's video API: a job that is submitted once, and read until it is done."""

import re
from dataclasses import replace
from urllib.parse import quote

from watcher.base.text import shown
from watcher.kinds.generation.dialects import building, google, parsing
from watcher.kinds.generation.dialects.dialect import Call, Dialect, Prompt
from watcher.kinds.generation.dialects.errors import failure_of_error
from watcher.kinds.generation.dialects.json_access import at, list_at, text_at
from watcher.kinds.llm.answer import Answer, Ending, Want

_SEGMENT = r"[A-Za-z0-9_-][A-Za-z0-9_.-]{0,199}"
_JOB = re.compile(rf"({_SEGMENT}/){{0,8}}operations/{_SEGMENT}")
_ON_TOP = ("instances", "labels")


def _build(prompt: Prompt) -> Call:
    building.refuse_system(prompt)
    if prompt.stream:
        raise ValueError("a video is a job, and cannot be streamed; remove `stream`")
    if len(prompt.attachments) > 1:
        raise ValueError("a video starts from one image at most; shorten `input_media`")
    instance: dict[str, object] = {"prompt": prompt.text}
    for file in prompt.files("image/"):
        instance["image"] = {"bytesBase64Encoded": file.in_base64, "mimeType": file.mime_type}
    options = google.nest_options(prompt.options, "parameters", _ON_TOP)
    body = building.with_options({"instances": [instance]}, options)
    return building.json_call(google.model_path(prompt.model, "predictLongRunning"), body)


def _job_path(job: str) -> str:
    escaped = quote(job, safe="").replace(".", "%2E")
    return f"/{job}" if _JOB.fullmatch(job) else f"/operations/{escaped}"


def _document(operation: object) -> Answer:
    name, done = text_at(operation, "name"), at(operation, "done")
    job = name if _JOB.fullmatch(name) else None
    if error := at(operation, "error"):
        return Answer(job=job, failure=failure_of_error(error, "the job failed"))
    if done is True:
        return replace(_result(at(operation, "response")), job=job)
    if job and (done is None or done is False):
        return Answer(ending=Ending.PENDING, detail="the job is not done", job=job)
    return parsing.unknown_shape("job that can be read again", operation)


def _result(response: object) -> Answer:
    result = at(response, "generateVideoResponse")
    videos = [at(each, "video") for each in list_at(result, "generatedSamples")]
    inline = [text_at(each, "encodedVideo") for each in videos]
    media = tuple(parsing.from_base64(each) for each in inline if each)
    linked = [text_at(each, "uri") for each in videos if not text_at(each, "encodedVideo")]
    urls = tuple(filter(parsing.is_url, linked))
    if media or urls:
        return Answer(ending=Ending.FINISHED, media=media, media_urls=urls)
    reasons = list_at(result, "raiMediaFilteredReasons")
    if reasons or at(result, "raiMediaFilteredCount"):
        why = f": {shown(reasons[0])}" if reasons else ""
        return Answer(ending=Ending.REFUSED, detail=f"the video was filtered{why}")
    if result in ({}, {"generatedSamples": []}):
        return Answer(ending=Ending.NO_MEDIA, detail="the job is done, and has no video")
    return parsing.unknown_shape("video", response)


DIALECT = Dialect(
    base_url=google.BASE_URL,
    wants=frozenset({Want.VIDEO}),
    credentials=google.credentials,
    build=_build,
    read=parsing.ReplyParser(_document),
    job_path=_job_path,
)
