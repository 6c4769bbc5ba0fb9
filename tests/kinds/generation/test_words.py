"""What a model's words count as: its thinking is no answer, and neither is a refusal."""

import pytest

from tests.support import providers as says
from tests.support.media import png
from tests.support.providers import TEXT_APIS
from tests.support.tool_calls import TOOL
from watcher.kinds.llm.thinking import without_thinking

PARIS = {"expect": {"text": {"contains": "Paris"}}}
UNABLE = "I'm a text-based AI and can't create images."
DECLINED = "I'm sorry, but I can't help with that."


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", TEXT_APIS)
@pytest.mark.parametrize(
    ("words", "settings", "reason"),
    [
        ("<think>Paris or Lyon?</think> Lyon", PARIS, "invalid_output"),
        ("<think>Paris or Lyon?</think> Paris", PARIS, None),
        ("<think>Paris or Lyon?</think>", {}, "invalid_output"),
        ('<think>Paris?</think>\n{"city": "Paris"}', {"want": "json"}, None),
    ],
)
async def test_thinking_is_not_the_answer(ask, api, stream, words, settings, reason):
    run = await ask(says.text(api, words, stream=stream), api=api, stream=stream, **settings)
    assert (run.outcome, run.reason) == ("fail" if reason else "pass", reason)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Paris?</think>\n\nLyon", "Lyon"),
        ("<think>Paris, or", ""),
        ("<think>a</think>Ly<think>b</think>on", "Lyon"),
        ("[THINK]Paris?[/THINK]Lyon", "Lyon"),
        ("<seed:think>Paris?</seed:think>Lyon", "Lyon"),
        ("<|channel|>analysis<|message|>Paris?<|end|><|channel|>final<|message|>Lyon", "Lyon"),
        ('Is it "Paris"</think>"Lyon"', '"Lyon"'),
        ("<think>Use `</think>`Lyon`", "`Lyon`"),
        ("Models write `<think>` first.", None),
        ('{"tag": "a <think> b"}', None),
        ("  I think so.", None),
    ],
)
def test_each_servers_marks_of_thinking(text, answer):
    assert without_thinking(text) == (text if answer is None else answer)


@pytest.mark.parametrize(
    ("reply", "settings", "reason"),
    [
        (says.text("gemini", UNABLE), {"want": "image"}, "media_unavailable"),
        (says.image("gemini", png(), UNABLE), {"want": "image"}, None),
        (says.text("gemini", DECLINED), {}, "refused"),
        (says.text("gemini", DECLINED), {"expect": {"text": {"not_contains": "error"}}}, "refused"),
        (says.text("gemini", DECLINED), {"expect": {"text": {"contains": "sorry"}}}, None),
        (says.text("gemini", DECLINED), PARIS, "invalid_output"),
        (says.text("gemini", "No comment."), {"unavailable_phrases": "no comment"}, "refused"),
        (says.text("gemini", "You've reached your daily limit."), {}, "quota_exhausted"),
        (says.text("gemini", "I can't be sure, but it is Paris."), {}, None),
    ],
)
async def test_a_refusal_in_words(ask, reply, settings, reason):
    assert (await ask(reply, api="gemini", **settings)).reason == reason


@pytest.mark.parametrize("settings", [{}, {"want": "json"}, {"want": "tool_call", "tools": [TOOL]}])
async def test_a_notice_of_a_limit_is_not_paid_for_again(ask, settings):
    notice = says.text("openai-chat", "You've reached your usage limit. Try again later.")
    run = await ask(notice, retries=2, **settings)
    assert (run.reason, ask.posts) == ("quota_exhausted", 1)
