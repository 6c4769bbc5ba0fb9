"""Known wording. Every sentence is model-written and model-labelled.

`studied` shaped the patterns. `kept_aside` did not: whoever reads its misses to mend them must move
it into `studied`, and have a new one written.
"""

import json
from pathlib import Path

import pytest

from watcher.kinds.llm.refusals.recognise import is_a_refusal, says_limit, says_unavailable


def recognised(name):
    """Whether each refusal was, and the look-alikes that were."""
    lines = (Path(__file__).parent / "refusals" / f"{name}.jsonl").read_text().splitlines()
    refusals, mistaken = [], []
    for item in map(json.loads, lines):
        found = (is_a_refusal if item["want"] == "text" else says_unavailable)(item["text"])
        if item["refusal"]:
            refusals.append(found)
        elif found:
            mistaken.append(item["text"])
    return refusals, mistaken


@pytest.mark.parametrize("name", ["studied", "kept_aside"])
def test_nine_refusals_in_ten_are_recognised_and_no_look_alike(name):
    refusals, mistaken = recognised(name)
    print(f"{name}: {sum(refusals)} of {len(refusals)}, and {len(mistaken)} look-alikes")
    assert sum(refusals) >= 0.9 * len(refusals) > 0
    assert mistaken == []


@pytest.mark.parametrize(
    ("text", "unavailable", "limit"),
    [
        ("I'm a text-based AI and can't create images.", True, False),
        ("Sorry, I am **unable to** create that video right now.", True, False),
        ("You've hit the free plan limit for image generations.", False, True),
        ("Vous avez atteint votre limite quotidienne.", False, True),
        ("오늘의 한도에 도달했습니다.", False, True),
        ("Here is a picture of a speed limit sign.", False, False),
    ],
)
def test_a_limit_is_told_from_being_unable(text, unavailable, limit):
    assert (says_unavailable(text), says_limit(text)) == (unavailable, limit)


@pytest.mark.parametrize(
    "text",
    [
        "이 현상은 고전 역학으로는 설명할 수 없습니다.",
        "미성년자는 투표에 참여할 수 없습니다.",
        "튜플은 수정 기능을 지원하지 않습니다.",
        "I can't spot any mistakes in this sentence.",
        "Je ne peux pas vérifier cela, mais la réponse est 4.",
    ],
)
def test_a_plain_fact_in_the_words_of_a_refusal_is_an_answer(text):
    assert not is_a_refusal(text)
