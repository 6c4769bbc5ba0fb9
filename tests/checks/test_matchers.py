"""Each operator, with nodes that satisfy it and nodes that do not."""

import pytest
from pydantic import TypeAdapter

from watcher.checks.matchers import Matcher, match

MATCHER = TypeAdapter(Matcher)


@pytest.mark.parametrize(
    ("written", "good", "bad"),
    [
        (1, [[1], [1.0, 1]], [[], [True], ["1"], [1, 2]]),
        (None, [[None]], [[], [0], [""]]),
        (9007199254740993, [[9007199254740993]], [[9007199254740992], [9007199254740992.0]]),
        ({"equals": {"a": [1]}}, [[{"a": [1]}]], [[{"a": [True]}], [{"a": [1], "b": 2}]]),
        ({"not_equals": 1}, [[2, True]], [[], [2, 1]]),
        ({"contains": "b"}, [["abc"], [["b"]], [{"b": 0}]], [["a"], [["abc"]], [None]]),
        ({"contains": {"a": 1}}, [[{"a": 1, "b": 2}], [[0, {"a": 1, "b": 2}]]], [[{}], [[{}]]]),
        ({"not_contains": "b"}, [["a"], [[]]], [["b"], [None], [5], []]),
        ({"not_contains": {"id": 1}}, [[[{"id": 2}]]], [[[{"id": 1, "title": "x"}]]]),
        ({"matches": "^a.$"}, [["ab"]], [["abc"], [None]]),
        ({"not_matches": "a"}, [["b"]], [["a"], [5], []]),
        ({"one_of": [1, "a"]}, [[1, "a"]], [[True], ["b"]]),
        ({"min": 0, "max": "2"}, [[0, 2]], [[-1], [2.1], ["1"], [True], [None]]),
        ({"min": "{{ n }}"}, [[5]], [[4]]),
        ({"min_length": 1, "max_length": 2}, [["a", [1, 2], {"a": 1}]], [[""], ["abc"], [1]]),
        ({"exists": True}, [[None]], [[]]),
        ({"exists": False}, [[]], [[None]]),
        ({"count": 2, "min": 1}, [[1, 2]], [[], [1], [1, 0], [1, 2, 3]]),
        ({"count": 0}, [[]], [[1]]),
        ({"equals": 1, "allow_empty": True}, [[], [1]], [[2]]),
    ],
    ids=str,
)
def test_every_node_must_satisfy_every_operator(written, good, bad):
    matcher = MATCHER.validate_python(written)
    assert [nodes for nodes in good + bad if match(matcher, nodes, {"n": "5"}).ok] == good
    assert not any(match(matcher, nodes, {"n": "5"}).ok for nodes in bad)


def test_a_complaint_shows_the_node_that_failed_beside_what_was_expected():
    assert (
        match(MATCHER.validate_python({"max": 3}), [1, 7], {}).complaint == "is 7 (expected max: 3)"
    )
