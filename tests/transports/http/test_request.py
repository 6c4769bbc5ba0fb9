"""A step and its values become a request in which the values stay data."""

import json
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from watcher.base.templates import Unusable
from watcher.transports.http import request
from watcher.transports.settings import Step


def built(values=None, base="http://site.test/api", links=(), **step):
    return request.build(Step.model_validate(step), base, values or {}, links)


@pytest.mark.parametrize(
    ("base", "url", "whole"),
    [
        ("http://site.test/api", "/a", "http://site.test/api/a"),
        ("http://site.test/api/", "a?x=1", "http://site.test/api/a?x=1"),
        ("http://site.test/api?v=2", "/a?x=1", "http://site.test/api/a?v=2&x=1"),
        ("http://site.test/api", "http://other.test/a", "http://other.test/a"),
    ],
)
def test_a_path_goes_under_the_base_url(base, url, whole):
    assert built(base=base, url=url).url == whole


def test_a_captured_location_is_not_put_under_the_base_url():
    request = built({"at": "/api/a/5"}, links=["at"], url="{{ at }}")
    assert request.url == "http://site.test/api/a/5"


@given(st.text(min_size=1).filter(lambda text: text.strip() not in ("", ".", "..")))
def test_a_value_stays_one_segment_one_parameter_and_one_field(value):
    step = {"url": "/a/{{ v }}", "query": {"q": "{{ v }}"}, "json": {"j": "{{ v }}"}}
    request = built({"v": value}, method="PUT", **step)
    parts = urlsplit(request.url)
    assert [unquote(each) for each in parts.path.split("/")] == ["", "api", "a", value]
    assert parse_qs(parts.query) == {"q": [value]}
    assert json.loads(request.body) == {"j": value}


@pytest.mark.parametrize("value", ["", "..", None, [1], True])
def test_a_value_that_names_no_object_is_refused(value):
    with pytest.raises(Unusable):
        built({"v": value}, method="DELETE", url="/a/{{ v }}")


def test_a_password_in_the_url_becomes_a_header():
    request = built(url="http://me:p%40ss@site.test/")
    assert request.url == "http://site.test/"
    assert request.headers == (("authorization", "Basic bWU6cEBzcw=="),)


def test_a_cursor_replaces_the_one_before():
    url = request.with_parameter("http://site.test/?c=1&q=a%20b", "c", "x&y")
    assert url == "http://site.test/?q=a%20b&c=x%26y"
