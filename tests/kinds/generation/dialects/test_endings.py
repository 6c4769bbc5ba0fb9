"""What each API's replies read as."""

import pytest

from tests.support import providers
from tests.support.providers import IMAGE_APIS, TEXT_APIS, streamed
from tests.support.servers import Answer
from watcher.kinds.generation.dialects import DIALECTS
from watcher.kinds.llm.answer import Ending
from watcher.model.reasons import Reason

both_ways = pytest.mark.parametrize("stream", [False, True])
text_apis = pytest.mark.parametrize("api", TEXT_APIS)
image_apis = pytest.mark.parametrize("api", IMAGE_APIS)
PICTURE = bytes(range(256))


@both_ways
@text_apis
def test_text_is_read_whole_and_without_the_thinking(read, api, stream):
    answer = read(api, providers.text(api, "a\u2028b, é\n안녕", stream=stream))
    assert (answer.ending, answer.failure, answer.detail) == (Ending.FINISHED, None, "")
    assert answer.text == "a\u2028b, é\n안녕"
    assert (answer.model, answer.input_tokens, answer.output_tokens) == ("model-1", 11, 7)
    assert answer.fingerprint == ("fp_1" if api == "openai-chat" else None)


@both_ways
@image_apis
def test_only_the_final_image_is_media(read, api, stream):
    answer = read(api, providers.image(api, PICTURE, "I cannot.", stream=stream))
    assert (answer.ending, answer.media, answer.output_tokens) == (Ending.FINISHED, (PICTURE,), 7)


@both_ways
@pytest.mark.parametrize(
    ("api", "words", "expected"),
    [
        ("openai-chat", "length", Ending.TRUNCATED),
        ("openai-chat", "content_filter", Ending.REFUSED),
        ("openai-chat", "tool_calls function_call novel STOP", Ending.UNKNOWN),
        (
            "openai-responses",
            "max_output_tokens max_messages reasoning_deadline_exceeded",
            Ending.TRUNCATED,
        ),
        ("openai-responses", "content_filter", Ending.REFUSED),
        ("openai-responses", "steered novel", Ending.UNKNOWN),
        ("anthropic", "max_tokens model_context_window_exceeded", Ending.TRUNCATED),
        ("anthropic", "refusal", Ending.REFUSED),
        ("anthropic", "schema_enforcement_failed", Ending.INVALID),
        ("anthropic", "tool_use pause_turn novel", Ending.UNKNOWN),
        ("gemini", "MAX_TOKENS CONTINUATION", Ending.TRUNCATED),
        ("gemini", "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII", Ending.REFUSED),
        ("gemini", "ESCALATION MODEL_ARMOR IMAGE_SAFETY IMAGE_RECITATION", Ending.REFUSED),
        ("gemini", "NO_IMAGE IMAGE_OTHER", Ending.NO_MEDIA),
        ("gemini", "MALFORMED_FUNCTION_CALL", Ending.INVALID),
        ("gemini", "OTHER FINISH_REASON_UNSPECIFIED NOVEL", Ending.UNKNOWN),
    ],
)
def test_an_ending_is_named_with_the_providers_own_word(read, api, words, expected, stream):
    for word in words.split():
        answer = read(api, providers.text(api, ending=word, stream=stream))
        assert (answer.ending, answer.failure) == (expected, None), word
        assert word in answer.detail


@both_ways
@text_apis
def test_a_refusal_keeps_its_words(read, api, stream):
    answer = read(api, providers.refusal(api, "Not that.", stream=stream))
    assert (answer.ending, answer.text) == (Ending.REFUSED, "Not that.")


@both_ways
@text_apis
def test_a_cap_spent_on_thinking_is_truncation(read, api, stream):
    answer = read(api, providers.truncated(api, "", stream=stream))
    assert (answer.ending, answer.text, answer.first_token_offset) == (Ending.TRUNCATED, "", None)


@both_ways
@image_apis
def test_the_signal_of_no_image_is_read(read, api, stream):
    assert read(api, providers.no_image(api, stream=stream)).ending is Ending.NO_MEDIA


@both_ways
def test_a_blocked_prompt_is_refused_unless_its_reason_is_new(read, stream):
    assert read("gemini", providers.blocked_prompt(stream=stream)).ending is Ending.REFUSED
    assert read("gemini", providers.blocked_prompt("NOVEL", stream=stream)).ending is Ending.UNKNOWN


@both_ways
def test_a_barred_account_is_a_matter_of_access(read, stream):
    answer = read("gemini", providers.text("gemini", ending="PUP_LIMITED_DISABLED", stream=stream))
    assert answer.failure.reason is Reason.AUTH_REJECTED


@text_apis
def test_a_stream_without_its_end_is_cut_and_keeps_its_text(read, api):
    answer = read(api, providers.cut(providers.text(api, stream=True)))
    assert (answer.ending, answer.text) == (Ending.CUT, "Hello there.")


@text_apis
def test_the_first_token_is_the_first_of_the_answer(read, api):
    reply = providers.text(api, "ONE.TWO.", stream=True)
    assert (
        read(api, reply).first_token_offset
        == reply.body.index(b"\n\n", reply.body.index(b"ONE")) + 2
    )


@text_apis
def test_a_reply_is_read_by_what_it_is_and_must_be_what_was_asked_for(read, api):
    plain, stream = providers.text(api), providers.text(api, stream=True)
    mislabelled = Answer(
        body=b"\xef\xbb\xbf: hi\n\n" + stream.body, headers={"content-type": "application/json"}
    )
    assert read(api, mislabelled, True).ending is Ending.FINISHED
    assert (
        read(api, Answer(body=plain.body, headers=stream.headers), False).ending is Ending.FINISHED
    )
    for reply, asked in ((plain, True), (stream, False)):
        answer = read(api, reply, asked)
        assert answer.ending is Ending.UNKNOWN
        assert "stream" in answer.detail


@text_apis
def test_a_garbled_event_may_have_held_text_and_is_no_pass(read, api):
    body = providers.text(api, stream=True).body
    assert read(api, Answer(body=b"data:\n\n" + body), True).ending is Ending.FINISHED
    assert read(api, Answer(body=b'data: {"lost\n\n' + body), True).ending is Ending.UNKNOWN


@text_apis
@pytest.mark.parametrize("tail", ["", "\n", "\n…", "\n\n…"])
def test_a_whole_end_marker_counts_without_its_blank_line(read, api, tail):
    body = providers.text(api, stream=True).body.rstrip() + tail.encode()
    assert read(api, Answer(body=body), True).ending is Ending.FINISHED


@pytest.mark.parametrize(
    ("api", "events", "expected"),
    [
        ("openai-chat", ["[DONE]"], Ending.UNKNOWN),
        (
            "openai-chat",
            [{"choices": [{"index": 1, "finish_reason": "stop"}]}, "[DONE]"],
            Ending.UNKNOWN,
        ),
        (
            "openai-chat",
            [*({"choices": [{"finish_reason": r}]} for r in ("length", "stop")), "[DONE]"],
            Ending.TRUNCATED,
        ),
        ("anthropic", [{"type": "message_stop"}], Ending.UNKNOWN),
        ("openai-responses", [{"type": "response.completed"}], Ending.UNKNOWN),
        (
            "openai-responses",
            [{"type": "response.failed", "response": {"status": "completed", "output": []}}],
            Ending.UNKNOWN,
        ),
        (
            "gemini",
            [
                {"candidates": [{"finishReason": "STOP"}]},
                {"candidates": [{"content": {"parts": [{"text": "a"}]}}]},
            ],
            Ending.CUT,
        ),
    ],
)
def test_an_end_marker_alone_is_not_enough(read, api, events, expected):
    assert read(api, streamed(*events)).ending is expected


@pytest.mark.parametrize("api", DIALECTS)
def test_a_200_with_no_bytes_says_so(read, api):
    answers = [read(api, Answer(), asked) for asked in (True, False)]
    assert [each.ending for each in answers] == [Ending.CUT, Ending.UNKNOWN]
    assert {each.detail for each in answers} == {"status 200 with no bytes"}


@pytest.mark.parametrize("api", DIALECTS)
@pytest.mark.parametrize(
    "body",
    [
        b"<html>Sign in</html>",
        b"null",
        b"[" * 10_000,
        {},
        [],
        {"status": "completed"},
        {"data": [{"id": "model-1"}]},
        {"choices": [{"finish_reason": "stop"}]},
        {"choices": [{"finish_reason": "stop", "message": {"content": [1]}}]},
        {"stop_reason": "end_turn"},
        {"name": "Ada"},
        {"done": True},
        {"status": "queued", "output": []},
    ],
    ids=lambda body: str(body)[:40],
)
def test_an_unknown_shape_is_unknown(read, api, body):
    answer = read(api, Answer(body=body))
    assert (answer.ending, answer.failure) == (Ending.UNKNOWN, None)
    assert answer.detail


@pytest.mark.parametrize("count", [-1, True, 1.5, "7", 10**30, None, [7]])
def test_a_token_count_that_makes_no_sense_is_left_out(read, count):
    reply = providers.text("openai-chat")
    reply.body["usage"] = {"prompt_tokens": 0, "completion_tokens": count}
    answer = read("openai-chat", reply)
    assert (answer.input_tokens, answer.output_tokens) == (0, None)


def test_a_character_split_over_two_events_is_joined(read):
    events = [
        f'{{"choices":[{{"delta":{{"content":"{half}"}}}}]}}'
        for half in (r"\ud83d", r"\ude00\ud83d")
    ]
    assert read("openai-chat", streamed(*events)).text == "😀\ufffd"


@pytest.mark.parametrize(
    ("image", "media", "urls"),
    [
        ({"b64_json": "-_8"}, (b"\xfb\xff",), ()),
        ({"b64_json": "not base64!"}, (b"not base64!",), ()),
        ({"url": "data:image/png;base64,YQ=="}, (b"a",), ()),
        ({"url": "https://example.com/a.png"}, (), ("https://example.com/a.png",)),
        ({"url": "a.png"}, (), ()),
    ],
)
def test_an_image_comes_inline_or_by_link(read, image, media, urls):
    answer = read("openai-images", Answer(body={"data": [image]}))
    assert (answer.media, answer.media_urls) == (media, urls)
    assert answer.ending is (Ending.FINISHED if media or urls else Ending.UNKNOWN)


def test_a_video_is_pending_then_stored_then_ready(read):
    replies = (
        providers.video_pending(),
        providers.video_done(uri=f"https://example.com/v1beta/{providers.FILE}:download?alt=media"),
        providers.video_file("PROCESSING"),
        providers.video_file("ACTIVE"),
        providers.video_file("FAILED"),
    )
    *waiting, ready, failed = (read("gemini-interactions", each) for each in replies)
    assert {each.ending for each in waiting} == {Ending.PENDING}
    paths = [DIALECTS["gemini-interactions"].job_path(each.job) for each in waiting]
    assert paths == ["/interactions/v1_job-1", "/files/film-1", "/files/film-1"]
    assert ready.media_urls == ("https://example.com/v1beta/files/film-1:download?alt=media",)
    assert (ready.ending, failed.ending, failed.media_urls) == (Ending.FINISHED, Ending.UNKNOWN, ())


@pytest.mark.parametrize(
    ("reply", "ending", "media"),
    [
        (providers.video_done(b"film"), Ending.FINISHED, (b"film",)),
        (providers.video_output({"type": "text", "text": "Here."}), Ending.FINISHED, ()),
        (providers.video_done(uri="gs://bucket/film"), Ending.UNKNOWN, ()),
        (Answer(body={"id": "a", "status": "cancelled"}), Ending.UNKNOWN, ()),
        (Answer(body={"id": "a", "status": "requires_action"}), Ending.UNKNOWN, ()),
        (Answer(body={"id": "a", "status": "incomplete"}), Ending.TRUNCATED, ()),
    ],
)
def test_only_the_models_own_video_is_media(read, reply, ending, media):
    answer = read("gemini-interactions", reply)
    assert (answer.ending, answer.media) == (ending, media)


@pytest.mark.parametrize("name", ["../a", "..", "/a", "files/../a", "a?b", "a\n", "%2e"])
def test_a_job_name_that_would_change_the_path_is_not_followed(read, name):
    answer = read("gemini-interactions", providers.video_pending(name))
    assert (answer.ending, answer.job) == (Ending.UNKNOWN, None)
    segment = DIALECTS["gemini-interactions"].job_path(name).removeprefix("/interactions/")
    assert not set(segment) & set("/.?\n")
