"""Values as checks show them, and text as people are shown it."""

import math
import sys
import unicodedata

import pytest

from watcher.base.text import CUT, brief, legible, printable


@pytest.mark.parametrize("value", [None, 1.5, ["Infinity"], {"a": "show"}])
def test_a_small_value_stays_itself_whatever_words_it_holds(value):
    assert brief(value) is value


def test_what_is_large_or_no_json_becomes_text():
    assert brief([math.inf, math.nan]) == "[Infinity, NaN]"
    assert brief(["a"] * 100).endswith(CUT)


@pytest.mark.parametrize(
    ("text", "spelled"),
    [
        ("paid \u202egnp.exe", r"paid \u202egnp.exe"),
        ("\u05d0\u202e\u05d1\u2067", "\u05d0\\u202e\u05d1\\u2067"),
        ("\x1b[2J\x00\x9b", r"\x1b[2J\x00\x9b"),
        ("down\rup\u2028", r"down\rup\u2028"),
        ("ad\u200bm\u200din\xad\ufeff\u3164", r"ad\u200bm\u200din\xad\ufeff\u3164"),
        ("1\u200f2 a\ufe0f\U000e0041\ud800", r"1\u200f2 a\ufe0f\U000e0041\ud800"),
        ("\u0645\u200c\u200c\u200d", "\u0645\u200c\\u200c\\u200d"),
        ("\u2764\ufe0f\ufe01\u200d", "\u2764\ufe0f\\ufe01\\u200d"),
    ],
)
def test_what_cannot_be_seen_or_turns_text_around_is_spelled_out(text, spelled):
    assert legible(text) == printable(text) == legible(spelled) == spelled


def test_no_control_or_format_character_hides_between_latin_letters():
    everything = map(chr, range(sys.maxunicode + 1))
    odd = [c for c in everything if unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp")]
    kept = {unicodedata.name(c, c).split()[0] for c in odd if c in printable(f"a{c}b")}
    assert kept == {"ARABIC", "SYRIAC", "KAITHI", "EGYPTIAN"}  # signs that are drawn


@pytest.mark.parametrize(
    "text",
    [
        "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645",  # Persian, with its non-joiner
        "\u200f\u05e9\u05dc\u05d5\u05dd!\u200f",  # Hebrew
        "\u062e\u0637\u0623 500\u061c",  # Arabic
        "\u0915\u094d\u200d\u0937",  # Devanagari
        "\u0e44\u0e21\u0e48\u200b\u0e1e\u0e1a",  # Thai
        "\U0001f469\U0001f3fd\u200d\U0001f4bb \u2764\ufe0f\u200d\U0001f525 1\ufe0f\u20e3",
        "\U0001f3f4\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",
        "\U0001fae8 caf\xe9 e\u0301 \u845b\U000e0100",
    ],
)
def test_real_writing_stays_as_it_is(text):
    assert legible(text) == printable(text) == text


def test_only_one_line_has_its_line_ends_and_odd_spaces_spelled_out():
    assert legible("a\r\nb\n\tc\xa0d") == "a\r\nb\n\tc\xa0d"
    assert printable("a\r\nb\n\tc\xa0d") == r"a\r\nb\n\tc\xa0d"
