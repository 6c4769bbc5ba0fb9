"""The pretend models, read with the providers' own types. The examples' test has their faults."""

import base64
import io
import json
import subprocess
import sys

import av
import pytest
from PIL import Image

from tests.support.sdks import genai, openai
from watcher.demo.models import gemini, media
from watcher.demo.site import TOKEN

CHAT, DRAW, EDIT = "/v1/chat/completions", "/v1/images/generations", "/v1/images/edits"
JOB, CONTENT = "/v1beta/interactions", "/v1beta/models/m:generateContent"
A_JOB = {"model": "m", "input": "a ball", "response_format": {"type": "video"}, "background": True}
A_CONVERSATION = {"contents": [{"parts": [{"text": "a ball"}]}]}


def asking(prompt, **more):
    return {"model": "m", "messages": [{"role": "user", "content": prompt}], **more}


async def answer(client, prompt):
    reply = await client.post(CHAT, json=asking(prompt))
    return openai.types.chat.ChatCompletion.model_validate(reply.json()).choices[0].message.content


def image_in(reply):
    (image,) = openai.types.ImagesResponse.model_validate(reply.json()).data
    return Image.open(io.BytesIO(base64.b64decode(image.b64_json)))


def frames_in(data):
    with av.open(io.BytesIO(data)) as container:
        return len(list(container.decode(video=0)))


@pytest.mark.parametrize("path", [CHAT, DRAW, EDIT, JOB, CONTENT])
async def test_a_model_needs_the_token_and_a_sound_request(stranger, client, path):
    assert (await stranger.post(path, json={})).status_code == 401
    assert (await stranger.post(path, headers={"X-Goog-Api-Key": "wrong"})).status_code == 401
    assert (await stranger.post(path, headers={"X-Goog-Api-Key": TOKEN})).status_code == 400
    for body in (b"{}", b"[1]", b"\xff"):
        reply = await client.post(path, content=body)
        assert reply.status_code == 400
        assert reply.json()["error"]["message"]


@pytest.mark.parametrize("counted", [False, True])
async def test_a_stream_says_the_same_as_a_whole_answer(client, counted):
    prompt = "What is the capital of France?"
    request = asking(prompt, stream=True, stream_options={"include_usage": counted})

    reply = await client.post(CHAT, json=request)

    *events, end = [each.removeprefix("data: ") for each in reply.text.strip().split("\n\n")]
    chunks = [openai.types.chat.ChatCompletionChunk.model_validate_json(each) for each in events]
    text = "".join(choice.delta.content or "" for each in chunks for choice in each.choices)
    assert text == await answer(client, prompt) == "The capital of France is Paris."
    assert (end, chunks[-1].usage is not None) == ("[DONE]", counted)


async def test_an_invoice_is_added_up_from_the_prompt(client):
    text = await answer(client, [{"type": "text", "text": "JSON: 3 x pen at 2, 1 x ink at 5"}])
    assert json.loads(text) == {"total": 11, "currency": "EUR"}


async def test_an_unknown_text_is_not_translated(client):
    assert "can translate only" in await answer(client, "Translate: good morning")


async def test_an_edit_starts_from_its_input(client):
    drawn = image_in(await client.post(DRAW, json={"prompt": "a circle"}))
    file = io.BytesIO()
    Image.new("RGB", (60, 40), "white").save(file, "PNG")

    edited = image_in(await client.post(EDIT, data={"prompt": "p"}, files={"image": file}))

    assert (drawn.format, drawn.size, len(drawn.getcolors())) == ("PNG", (256, 256), 2)
    assert (edited.size, edited.getpixel((0, 0))) == ((60, 40), (0, 0, 0))


async def test_an_edit_refuses_what_is_no_image_or_too_large(client):
    huge = io.BytesIO()
    Image.new("1", (5000, 5000)).save(huge, "PNG")
    for data in (b"words", media.picture()[:200], huge.getvalue()):
        reply = await client.post(EDIT, data={"prompt": "p"}, files={"image[]": data})
        assert (reply.status_code, reply.json()["error"]["code"]) == (400, "invalid_image")


async def test_a_video_job_takes_a_moment_and_then_has_its_video(client, stranger, clock):
    path = f"{JOB}/{(await client.post(JOB, json=A_JOB)).json()['id']}"

    async def poll():
        return genai.interactions.Interaction.model_validate((await client.get(path)).json())

    assert (await poll()).status == "in_progress"
    clock.now = gemini.JOB_SECONDS
    assert frames_in(base64.b64decode((await poll()).output_video.data)) == 24
    assert (await stranger.get(path)).status_code == 401
    assert (await client.get(f"{path}0")).status_code == 404


async def test_an_answer_carries_its_video(client):
    reply = await client.post(CONTENT, json=A_CONVERSATION)
    words, attached = genai.types.GenerateContentResponse.model_validate_json(reply.text).parts
    assert (bool(words.text), frames_in(attached.inline_data.data)) == (True, 24)


async def test_without_pyav_a_video_is_refused_with_advice(client, monkeypatch):
    media.video.cache_clear()
    monkeypatch.setitem(sys.modules, "av", None)
    for path, request in ((JOB, A_JOB), (CONTENT, A_CONVERSATION)):
        reply = await client.post(path, json=request)
        assert reply.status_code == 501
        assert "`video` extra" in reply.json()["error"]["message"]


def test_the_site_starts_without_the_media_libraries():
    script = "import sys; from watcher.demo.site import Site; Site(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"starlette", "av", "PIL"} & set(loaded) == {"starlette"}
