"""`{{ name }}`: inserted values stay data."""

from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from watcher.base.templates import Unusable, protect, render, render_json, render_url
from watcher.checks.selectors import search, select

braces = st.lists(st.sampled_from([*"{} a'", "{{", "}}", "{{ a }}", "{{ '{{' }}"])).map("".join)


@given(braces)
def test_protected_text_renders_as_itself(text):
    assert render(protect(text), {"a": "wrong"}) == text


@given(braces)
def test_a_value_is_not_rendered_again(text):
    assert render("<{{a}}>", {"a": text}) == f"<{text}>"


@pytest.mark.parametrize(("value", "text"), [(5, "5"), (None, "null"), ([True], "[true]")])
def test_a_whole_json_value_keeps_its_type(value, text):
    assert render_json({"a": ["{{ v }}", "={{ v }}"]}, {"v": value}) == {"a": [value, f"={text}"]}


@given(st.text(min_size=1).filter(lambda text: text.strip() not in ("", ".", "..")))
def test_a_value_is_one_segment_of_a_url(text):
    segment = render_url("/a/{{ id }}", {"id": text}, ()).removeprefix("/a/")
    assert not set(segment) & set("/?#&")
    assert unquote(segment) == text


def test_a_whole_url_and_a_location_are_not_encoded():
    assert render_url("{{ at }}", {"at": "/a?b"}, ()) == "/a?b"
    assert render_url("{{ at }}/c", {"at": "/a/b"}, ["at"]) == "/a/b/c"


@pytest.mark.parametrize("value", ["", " ", ".", "..", None, True, [1], {}])
def test_a_value_that_would_address_the_collection_is_refused(value):
    with pytest.raises(Unusable, match="cannot name an object"):
        render_url("/a/{{ id }}", {"id": value}, ())


@given(st.text(st.characters(min_codepoint=32, codec="utf-8") | st.sampled_from("'\"\\\n\t.*")))
def test_a_value_is_literal_in_a_pattern_and_in_a_path(text):
    assert search(r"\A<{{ v }}>\Z", f"<{text}>", {"v": text})
    assert select("$[?@ == '{{ v }}']", [text + "x", text], {"v": text}) == [((1,), text)]
