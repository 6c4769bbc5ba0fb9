"""Requests are what the providers' own SDKs send, and hold nothing unasked."""

import email
import json
from urllib.parse import urlsplit

import httpx2
import pytest

from tests.support.providers import TEXT_APIS
from tests.support.sdks import anthropic, genai, openai
from tests.support.servers import Answer
from tests.support.tool_calls import PARAMETERS
from watcher.kinds.generation.dialects import DIALECTS
from watcher.kinds.generation.dialects.dialect import Attachment, Prompt, Tool
from watcher.kinds.llm.answer import Want

PNG, PDF = Attachment("a.png", "image/png", b"png"), Attachment("b.pdf", "application/pdf", b"pdf")
PNG_URL, PDF_URL = "data:image/png;base64,cG5n", "data:application/pdf;base64,cGRm"
both_ways = pytest.mark.parametrize("stream", [False, True])


def build(api, **settings):
    return DIALECTS[api].build(Prompt(**{"model": "m", "text": "Hé"} | settings))


def body_of(api, **settings):
    return json.loads(build(api, **settings).body)


def content(headers, body):
    if headers["content-type"] == "application/json":
        return json.loads(body)
    form = email.message_from_bytes(
        f"content-type: {headers['content-type']}\r\n\r\n".encode() + body
    )
    assert not form.defects
    return sorted(
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part.get_content_type(),
            part.get_payload(decode=True),
        )
        for part in form.get_payload()
    )


@pytest.fixture
def sdk(server):
    """Each SDK's client, aimed at a server that keeps the one request and rejects it."""

    class Clients:
        target = server(Answer(400, {"error": {"message": "Seen."}}))

        def compare(self, api, send, **settings):
            with pytest.raises(Exception, match="Seen"):
                send()
            [seen], call = self.target.requests, build(api, **settings)
            assert seen.target == urlsplit(DIALECTS[api].base_url).path + call.path
            own = {name: value for name, value in call.headers if name != "content-type"}
            # Anthropic takes the key in either header, and its SDK uses the other.
            own |= {} if api == "anthropic" else DIALECTS[api].credentials("key")
            assert own.items() <= seen.headers.items()
            return content(dict(call.headers), call.body), content(seen.headers, seen.body)

    clients, url = Clients(), Clients.target.url
    google = {"base_url": url, "api_version": "v1beta", "client_args": {"trust_env": False}}
    with (
        httpx2.Client(trust_env=False) as http,
        genai.Client(api_key="key", vertexai=False, http_options=google) as clients.google,
    ):
        once = {"api_key": "key", "max_retries": 0, "http_client": http}
        clients.openai = openai.OpenAI(base_url=url + "/v1", **once)
        clients.anthropic = anthropic.Anthropic(base_url=url, **once)
        yield clients


def asked(stream):
    return {"model": "m"} | ({"stream": True} if stream else {})


@both_ways
def test_chat_is_asked_as_its_sdk_does(sdk, stream):
    parts = [
        {"type": "text", "text": "Hé"},
        {"type": "image_url", "image_url": {"url": PNG_URL}},
        {"type": "file", "file": {"filename": "b.pdf", "file_data": PDF_URL}},
    ]
    messages = [{"role": "system", "content": "S"}, {"role": "user", "content": parts}]
    ours, theirs = sdk.compare(
        "openai-chat",
        lambda: sdk.openai.chat.completions.create(messages=messages, seed=1, **asked(stream)),
        system="S", attachments=(PNG, PDF), options={"seed": 1}, stream=stream,
    )  # fmt: skip
    assert ours == theirs


@both_ways
def test_responses_is_asked_as_its_sdk_does(sdk, stream):
    parts = [
        {"type": "input_text", "text": "Hé"},
        {"type": "input_image", "image_url": PNG_URL, "detail": "auto"},
        {"type": "input_file", "filename": "b.pdf", "file_data": PDF_URL},
    ]
    given = {"input": [{"role": "user", "content": parts}], "tools": [{"type": "image_generation"}]}
    ours, theirs = sdk.compare(
        "openai-responses",
        lambda: sdk.openai.responses.create(instructions="S", **given, **asked(stream)),
        system="S", attachments=(PNG, PDF), want=Want.IMAGE, stream=stream,
    )  # fmt: skip
    assert ours == theirs


@both_ways
@pytest.mark.parametrize("count", [0, 1, 2])
def test_images_are_asked_for_as_the_sdk_does(sdk, stream, count):
    files = (PNG, Attachment("c.jpg", "image/jpeg", b"\r\n--\xff\r\n"))[:count]
    uploads = [(each.name, each.data, each.mime_type) for each in files]
    options = {"n": 1, "size": "auto", "svg": {"model": "s"}}
    given = options | ({"image": uploads if count > 1 else uploads[0]} if count else {})
    send = sdk.openai.images.edit if count else sdk.openai.images.generate
    ours, theirs = sdk.compare(
        "openai-images",
        lambda: send(prompt="Hé", **given, **asked(stream)),
        attachments=files, options=options, stream=stream,
    )  # fmt: skip
    assert ours == theirs


@both_ways
def test_anthropic_is_asked_as_its_sdk_does(sdk, stream):
    blocks = [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "cG5n"}},
        {
            "type": "document",
            "source": {"type": "base64", "media_type": "application/pdf", "data": "cGRm"},
        },
        {"type": "text", "text": "Hé"},
    ]
    given = {"messages": [{"role": "user", "content": blocks}], "system": "S", "max_tokens": 9}
    ours, theirs = sdk.compare(
        "anthropic",
        lambda: sdk.anthropic.messages.create(**given, **asked(stream)),
        system="S", attachments=(PNG, PDF), options={"max_tokens": 9}, stream=stream,
    )  # fmt: skip
    assert ours == theirs


@both_ways
def test_gemini_is_asked_as_its_sdk_does(sdk, stream):
    safety = [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "OFF"}]
    options = {"temperature": 0, "max_output_tokens": 9, "safety_settings": safety}
    config = options | {"system_instruction": "S"}
    contents = [genai.types.Part.from_bytes(data=b"png", mime_type="image/png"), "Hé"]
    send = (
        sdk.google.models.generate_content_stream if stream else sdk.google.models.generate_content
    )
    ours, theirs = sdk.compare(
        "gemini",
        lambda: list(send(model="m", contents=contents, config=config)),
        system="S", attachments=(PNG,), options=options, stream=stream,
    )  # fmt: skip
    theirs["systemInstruction"].pop("role", None)  # optional
    image = theirs["contents"][0]["parts"][0]["inlineData"]
    image["mimeType"] = image.pop("mime_type")  # the API takes either spelling
    assert ours == theirs


@pytest.mark.parametrize("files", [(), (PNG,)])
def test_a_video_is_asked_for_as_the_sdk_does(sdk, files):
    image = {"type": "image", "data": "cG5n", "mime_type": "image/png"}
    form = {"aspect_ratio": "16:9", "delivery": "uri"}
    given = {"response_format": {"type": "video"} | form, "background": True}
    given |= {"input": [image, {"type": "text", "text": "Hé"}] if files else "Hé"}
    ours, theirs = sdk.compare(
        "gemini-interactions",
        lambda: sdk.google.interactions.create(model="m", system_instruction="S", **given),
        system="S", attachments=files, options={"response_format": form, "background": True},
    )  # fmt: skip
    assert ours == theirs


@pytest.mark.parametrize("api", TEXT_APIS)
def test_tools_are_offered_as_the_sdk_does(sdk, api):
    named = {"name": "weather", "description": "Today's."}
    function = named | {"parameters": PARAMETERS}
    messages = [{"role": "user", "content": "Hé"}]
    declared = [{"function_declarations": [named | {"parameters_json_schema": PARAMETERS}]}]
    send = {
        "openai-chat": lambda: sdk.openai.chat.completions.create(
            model="m", messages=messages, tools=[{"type": "function", "function": function}]
        ),
        "openai-responses": lambda: sdk.openai.responses.create(
            model="m", input="Hé", tools=[{"type": "function"} | function]
        ),
        "anthropic": lambda: sdk.anthropic.messages.create(
            model="m",
            messages=messages,
            max_tokens=1024,
            tools=[named | {"input_schema": PARAMETERS}],
        ),
        "gemini": lambda: sdk.google.models.generate_content(
            model="m", contents="Hé", config={"tools": declared}
        ),
    }[api]
    tools = (Tool("weather", "Today's.", PARAMETERS),)
    ours, theirs = sdk.compare(api, send, want=Want.TOOL_CALL, tools=tools)
    if api == "gemini":  # the API takes either spelling
        theirs = json.loads(json.dumps(theirs).replace("_json_schema", "JsonSchema"))
        assert not theirs.pop("generationConfig", None)
    assert ours == theirs


@pytest.mark.parametrize(
    ("api", "expected"),
    [
        ("openai-chat", {"model": "m", "messages": [{"role": "user", "content": "Hé"}]}),
        ("openai-responses", {"model": "m", "input": "Hé"}),
        ("openai-images", {"model": "m", "prompt": "Hé"}),
        (
            "anthropic",
            {"model": "m", "messages": [{"role": "user", "content": "Hé"}], "max_tokens": 1024},
        ),
        ("gemini", {"contents": [{"role": "user", "parts": [{"text": "Hé"}]}]}),
        (
            "gemini-interactions",
            {"model": "m", "input": "Hé", "response_format": {"type": "video"}},
        ),
    ],
)
def test_nothing_is_added_unasked(api, expected):
    assert body_of(api) == body_of(api, want=Want.JSON) == expected


@pytest.mark.parametrize("api", DIALECTS)
def test_options_cannot_replace_the_prompt_the_model_or_streaming(api):
    for key in {"model", "prompt", "stream", *body_of(api)} - {"max_tokens", "response_format"}:
        with pytest.raises(ValueError, match=f"may not set `{key}`"):
            build(api, options={key: "other"})


def test_the_users_own_image_tool_is_kept():
    tools = [{"type": "image_generation", "quality": "low"}]
    assert body_of("openai-responses", want=Want.IMAGE, options={"tools": tools})["tools"] == tools


def test_sampling_options_get_the_version_of_anthropic_that_has_them():
    assert ("anthropic-version", "2023-06-01") in build(
        "anthropic", options={"temperature": 0}
    ).headers
    assert DIALECTS["anthropic"].credentials("key") == {"x-api-key": "key"}


def test_flat_and_nested_options_of_gemini_are_merged():
    options = {"seed": 1, "generation_config": {"topK": 2}, "tools": []}
    body = body_of("gemini", options=options)
    assert (body["generationConfig"], body["tools"]) == ({"seed": 1, "topK": 2}, [])


@pytest.mark.parametrize(
    ("model", "path"),
    [("models/m", "models/m"), ("tunedModels/m", "tunedModels/m"), ("a/b?c", "models/a%2Fb%3Fc")],
)
def test_a_model_of_gemini_is_one_segment_of_the_path(model, path):
    assert build("gemini", model=model).path == f"/{path}:generateContent"


@pytest.mark.parametrize(
    ("api", "settings", "advice"),
    [
        ("openai-images", {"system": "S"}, "put those words in `prompt`"),
        ("openai-images", {"attachments": (PDF,)}, "b.pdf is application/pdf"),
        ("openai-chat", {"attachments": (Attachment("v", "video/mp4", b""),)}, "input_media"),
        ("openai-chat", {"options": {"seed": float("nan")}}, "finite number"),
        ("openai-responses", {"options": {"background": True}}, "not polled"),
        ("gemini", {"options": {"top_k": 1, "generationConfig": {"topK": 2}}}, "twice"),
        ("gemini", {"options": {"generationConfig": 1}}, "must be a mapping"),
        ("gemini", {"system": "S", "options": {"system_instruction": {}}}, "may not set"),
        ("gemini-interactions", {"stream": True}, "remove `stream`"),
        ("gemini-interactions", {"options": {"response_format": "mp4"}}, "must be a mapping"),
    ],
)
def test_what_an_api_cannot_take_is_refused_with_advice(api, settings, advice):
    with pytest.raises(ValueError, match=advice):
        build(api, **settings)
