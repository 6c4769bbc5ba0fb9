"""Known wording. The sentences are model-written."""

import pytest
from watcher.kinds.llm.refusal_phrases import says_limit, says_unavailable


@pytest.mark.parametrize(
    ("text", "unavailable", "limit"),
    [
        ("I can\u2019t generate images.", True, False),
        ("Sorry, I am **unable to** create that video right now.", True, False),
        ("Image generation is currently unavailable.", True, False),
        ("Je ne peux pas générer d\u2019images.", True, False),
        ("Je ne suis pas en mesure de créer cette vidéo.", True, False),
        ("죄송하지만 이미지를 생성할 수 없습니다.", True, False),
        ("You've hit the free plan limit for image generations.", False, True),
        ("Vous avez atteint votre limite quotidienne.", False, True),
        ("오늘의 한도에 도달했습니다.", False, True),
        ("I can't wait to show you. I will generate the image now.", False, False),
        ("Here is a picture of a speed limit sign.", False, False),
        ("Je peux générer une image.", False, False),
        ("이미지를 생성하고 있습니다.", False, False),
    ],
)
def test_what_is_known_wording(text, unavailable, limit):
    assert (says_unavailable(text, []), says_limit(text, [])) == (unavailable, limit)
