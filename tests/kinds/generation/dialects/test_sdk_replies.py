"""The scripted replies have the shapes that the providers' own SDKs declare."""

import functools
import json

import pytest
from pydantic import BaseModel, TypeAdapter

from tests.support import providers
from tests.support.providers import IMAGE_APIS, TEXT_APIS
from tests.support.sdks import anthropic, genai, openai

KINDS = ("auth", "rate", "quota", "server", "overload", "settings")


def types_of(api):
    """The type of a reply, and that of an event."""
    chat, responses = openai.types.chat, openai.types.responses
    return {
        "openai-chat": (chat.ChatCompletion, chat.ChatCompletionChunk),
        "openai-responses": (responses.Response, responses.ResponseStreamEvent),
        "openai-images": (openai.types.ImagesResponse, openai.types.ImageGenStreamEvent),
        "anthropic": (anthropic.types.Message, anthropic.types.RawMessageStreamEvent),
        "gemini": (genai.types.GenerateContentResponse,) * 2,
    }[api]


def replies():
    moderated = providers.refusal("openai-images").body["error"]
    for stream in (False, True):
        for api in TEXT_APIS:
            for build in (providers.text, providers.truncated, providers.refusal):
                yield api, build(api, stream=stream)
        for api in IMAGE_APIS:
            yield api, providers.image(api, bytes(range(256)), "Here.", stream=stream)
            yield api, providers.no_image(api, stream=stream, error=moderated)
        yield "gemini", providers.blocked_prompt(stream=stream)
    yield "openai-images", providers.image_link("https://example.com/a.png")
    yield "openai-responses", providers.error_event("openai-responses")


def undeclared(value):
    if isinstance(value, BaseModel):
        yield from value.model_extra or ()
        value = list(vars(value).values())
    for each in value if isinstance(value, list) else ():
        yield from undeclared(each)


adapter = functools.cache(TypeAdapter)


def validate(kind, document):
    """The SDKs themselves let wrong types and unknown fields through."""
    parsed = adapter(kind).validate_json(json.dumps(document), strict=True)
    if extra := list(undeclared(parsed)):
        raise ValueError(f"undeclared: {extra}")
    return parsed


def events_of(reply):
    lines = [line[6:] for line in reply.body.split(b"\n") if line.startswith(b"data: {")]
    return [event for event in map(json.loads, lines) if event != {"type": "ping"}]


@pytest.mark.parametrize(("api", "reply"), list(replies()))
def test_a_reply_is_of_the_sdks_type(api, reply):
    stream = isinstance(reply.body, bytes)
    documents = events_of(reply) if stream else [reply.body]
    assert [validate(types_of(api)[stream], each) for each in documents]


@pytest.mark.parametrize("api", TEXT_APIS)
@pytest.mark.parametrize(
    ("old", "new"), [('"role"', '"roll"'), (": 11", ': "11"'), ("FINE", "NOVEL")]
)
def test_the_check_of_types_catches_a_wrong_reply(api, old, new):
    reply = providers.text(api, ending=new if old == "FINE" else None)
    with pytest.raises((ValueError, UserWarning)):
        validate(types_of(api)[0], json.loads(json.dumps(reply.body).replace(old, new)))


@pytest.mark.parametrize("kind", KINDS)
def test_an_error_is_of_the_sdks_type(kind):
    assert validate(openai.types.ErrorObject, providers.error("openai-chat", kind).body["error"])
    body = json.loads(json.dumps(providers.error("anthropic", kind).body))
    if details := body["error"].pop("details", None):  # the SDK declares these apart
        validate(anthropic.types.shared.EnforcedSpendLimitReachedErrorDetails, details)
    assert validate(anthropic.types.ErrorResponse, body)
    reply = providers.error("gemini", kind)
    error, written = genai.errors.APIError(reply.status, reply.body), reply.body["error"]
    assert (error.status, error.message) == (written["status"], written["message"])


def test_the_sdk_reads_the_same_from_a_video_job(server):
    """It declares no type for this reply as it is on the wire."""
    url = "https://example.com/a"
    script = [
        providers.video_pending(),
        providers.video_done(url),
        providers.video_filtered("No."),
        providers.video_failed(),
    ]
    target = server(lambda _: script.pop(0))
    job = genai.types.GenerateVideosOperation(name=providers.JOB)
    options = {"base_url": target.url, "api_version": "v1beta", "client_args": {"trust_env": False}}
    with genai.Client(api_key="key", vertexai=False, http_options=options) as client:
        pending, done, filtered, failed = (client.operations.get(job) for _ in range(4))
    assert (pending.name, pending.done) == (providers.JOB, None)
    assert done.response.generated_videos[0].video.uri == url
    assert filtered.response.rai_media_filtered_reasons == ["No."]
    assert failed.error["code"] == 13
    assert set(target.lines) == {f"GET /v1beta/{providers.JOB}"}
