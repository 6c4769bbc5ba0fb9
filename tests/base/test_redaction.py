"""Secrets are removed in every spelling, whole or cut short."""

import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from watcher.base.redaction import REMOVED, Redactor, says_secret, secrets_in_reply
from watcher.base.text import CUT, clip
from watcher.model.evidence import Reply, Request


def in_json(text):
    return json.dumps(text)[1:-1]


SPELLINGS = st.sampled_from(
    [
        str,
        quote,
        quote_plus,
        html.escape,
        in_json,
        lambda text: quote(quote(text, safe="")),
        lambda text: in_json(in_json(in_json(text))),
        lambda text: in_json(in_json(text).replace("/", "\\/")),
    ]
)
MIDDLES = st.text("abXY09 /+=&%\"'\\<é한😀\n", max_size=12)
SECRETS = MIDDLES.map(lambda middle: f"Kq7z{middle}Wv3j")


@given(SECRETS, SPELLINGS)
def test_a_secret_goes_in_any_spelling_and_the_rest_stays(secret, spell):
    assert Redactor([secret]).text(f"saw {spell(secret)}.") == f"saw {REMOVED}."


@given(SECRETS, SPELLINGS)
def test_a_secret_goes_wherever_it_is_clipped(secret, spell):
    text, redactor = f"saw {spell(secret)}", Redactor([secret])
    for limit in range(len("saw Kq7z"), len(text)):
        assert redactor.text(clip(text, limit) + " then") == f"saw {REMOVED}{CUT} then"


@given(SECRETS)
def test_a_body_cut_inside_a_character_keeps_no_beginning(secret):
    whole = secret.encode()
    for size in range(4, len(whole)):
        assert Redactor([secret]).data(whole[:size] + CUT.encode()) == (REMOVED + CUT).encode()


@given(SECRETS, st.text("user:", max_size=5), st.booleans())
def test_a_secret_goes_from_base64_at_any_offset(secret, before, clipped):
    encoded = base64.b64encode((before + secret).encode()).decode()
    left = Redactor([secret]).text(clip(encoded, len(encoded) - 4 * clipped))
    kept, _, after = left.partition(REMOVED)
    assert len(kept) <= len(before) * 4 // 3 + 1
    assert after == CUT * clipped


@given(SECRETS, st.text(st.characters(exclude_characters="KS")))
def test_other_text_is_untouched(secret, text):
    assert Redactor([secret]).text(text + CUT) == text + CUT


@pytest.mark.parametrize(
    ("secrets", "text", "left"),
    [
        (["abcdefgh", "efghijkl"], "abcdefghijkl", REMOVED),
        (["long-inner-secret", "inner"], f"long-inner-sec{CUT}", REMOVED + CUT),
        (["abcdefgh", "move"], "abcdefgh", REMOVED),
        (["key-value\n"], "key-value", REMOVED),
        (["ab"], "about pin=ab", f"about pin={REMOVED}"),
        (["ab"], "ab", REMOVED),
        (["", " "], "a b", "a b"),
    ],
)
def test_overlapping_and_short_secrets(secrets, text, left):
    assert Redactor(secrets).text(text) == left


def test_data_loses_secrets_in_keys_numbers_bytes_and_credential_headers():
    redactor = Redactor(["123456"])
    assert redactor.data({"123456": [123456, 7, b"\xff123456"]}) == {
        REMOVED: [REMOVED, 7, b"\xff" + REMOVED.encode()]
    }
    request = Request("GET", "/", (("x-api-key", "z"), ("x-cache-key", "z")))
    assert redactor.data(request).headers == (("x-api-key", REMOVED), ("x-cache-key", "z"))


@pytest.mark.parametrize(
    ("reply", "found"),
    [
        (Reply(200, (), b'{"access_token": "ab\\/cd", "refresh_token": null}'), ["ab/cd"]),
        (Reply(200, (), b"REFRESH_TOKEN=abcd&x=1"), ["abcd"]),
        (Reply(302, (("location", "/#access_token=abcd&x=1"),)), ["abcd"]),
        (Reply(200, (("set-cookie", "sid=abcdefgh; Path=/somewhere"),)), ["abcdefgh"]),
        (Reply(200, (("set-cookie", "lang=en"),)), []),
    ],
)
def test_secrets_are_found_in_replies(reply, found):
    assert list(secrets_in_reply(reply.headers, reply.body)) == found


def test_names_that_say_secret():
    assert all(map(says_secret, ["API_KEY", "apiKey", "CMS_TOKEN", "DB_PASS", "x-auth"]))
    assert not any(map(says_secret, ["KEYWORD", "BASE_URL", "AUTHOR", "BYPASS"]))
