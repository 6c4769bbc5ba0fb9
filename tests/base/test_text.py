"""Values as checks show them."""

import math

import pytest

from watcher.base.text import CUT, brief


@pytest.mark.parametrize("value", [None, 1.5, ["Infinity"], {"a": "show"}])
def test_a_small_value_stays_itself_whatever_words_it_holds(value):
    assert brief(value) is value


def test_what_is_large_or_no_json_becomes_text():
    assert brief([math.inf, math.nan]) == "[Infinity, NaN]"
    assert brief(["a"] * 100).endswith(CUT)
