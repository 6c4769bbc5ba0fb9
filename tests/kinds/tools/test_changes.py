"""Which changes of a schema break a caller."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from watcher.kinds.tools.changes import changes_between

TEXT, WHOLE, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}


def holding(field, **more):
    return {"type": "object", "properties": {"a": field}, **more}


def effects(old, new, key="inputSchema"):
    return {each.effect for each in changes_between({"t": {key: old}}, {"t": {key: new}})}


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        (WHOLE, {"type": "number"}),
        (TEXT, {"type": ["string", "null"]}),
        (TEXT, {"anyOf": [TEXT, NULL]}),
        (TEXT, {}),
        ({"enum": ["a"]}, {"enum": ["a", "b"]}),
        ({"const": "a"}, {"enum": ["a", "b"]}),
        ({"maxLength": 5}, {"maxLength": 9}),
        ({"minimum": 5}, {"minimum": 1}),
        ({"pattern": "^a"}, {}),
        ({"additionalProperties": False}, {}),
        ({"items": WHOLE}, {"items": {"type": "number"}}),
        (holding(TEXT, required=["a"]), holding(TEXT)),
    ],
)
def test_narrower_arguments_and_wider_results_break(narrow, wide):
    narrow, wide = holding(narrow), holding(wide)
    assert effects(wide, narrow) == effects(narrow, wide, "outputSchema") == {"breaking"}
    assert effects(narrow, wide) == effects(wide, narrow, "outputSchema") == {"added"}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (holding({"default": "draft"}), holding({"default": "published"}), {"breaking"}),
        (holding({"default": 1}), holding({"default": True}), {"breaking"}),
        (
            holding({"anyOf": [TEXT, NULL], "default": None}),
            holding({"anyOf": [TEXT, NULL]}),
            {"breaking"},
        ),
        (holding(TEXT), {"type": "object"}, {"breaking"}),
        ({"type": "object"}, holding(TEXT), {"added"}),
        (holding(TEXT), holding(TEXT | {"description": "Words."}), set()),
        (holding({"enum": [1, 2]}), holding({"enum": [2, 1]}), set()),
        (holding({"type": ["string", "null"]}), holding({"anyOf": [NULL, TEXT]}), set()),
        (holding(TEXT), holding({"$ref": "#/$defs/a"}, **{"$defs": {"a": TEXT}}), set()),
        (holding(TEXT), holding({"$ref": "#/$defs/a"}, **{"$defs": {"a": WHOLE}}), {"breaking"}),
        (holding(TEXT), holding({"$ref": "#/$defs/a%20b"}, **{"$defs": {"a b": TEXT}}), set()),
        (holding({"$ref": "#"}), holding({"$ref": "#"}, title="Itself"), set()),
        (
            holding({"maxLength": 9, "anyOf": [{"maxLength": 20}]}),
            holding({"maxLength": 5, "anyOf": [{"maxLength": 20}]}),
            {"breaking"},
        ),
        (
            holding({"anyOf": [{}], "oneOf": [TEXT]}),
            holding({"anyOf": [{}], "oneOf": [WHOLE]}),
            {"breaking"},
        ),
        (holding({"allOf": [TEXT]}), holding({"allOf": [WHOLE]}), {"breaking"}),
    ],
)
def test_other_changes(old, new, expected):
    assert effects(old, new) == expected


KEYS = st.sampled_from(
    ["type", "properties", "required", "items", "anyOf", "enum", "$ref", "default", "a"]
)
LEAVES = st.sampled_from([None, True, 1, "a", "#", "#/properties", "string"])
SCHEMAS = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner)
)


@given(SCHEMAS, SCHEMAS)
def test_any_two_schemas_can_be_compared_and_a_new_title_breaks_nothing(old, new):
    assert effects(old, new) <= {"breaking", "added"}
    assert effects(holding(old), holding(old, title="New")) == set()


READ_ONLY = {"readOnlyHint": True}


@pytest.mark.parametrize(
    ("key", "safe", "risky"),
    [
        ("annotations", READ_ONLY, {"readOnlyHint": False, "destructiveHint": True}),
        ("annotations", READ_ONLY, None),
        ("annotations", READ_ONLY, {"destructiveHint": False, "idempotentHint": True}),
        ("annotations", {"destructiveHint": False}, {}),
        ("annotations", {"idempotentHint": True}, {"idempotentHint": False}),
        ("annotations", {"openWorldHint": False}, {"openWorldHint": True}),
        ("execution", {"taskSupport": "optional"}, {"taskSupport": "required"}),
        ("execution", {"taskSupport": "optional"}, None),
    ],
)
def test_a_tool_that_is_riskier_to_call_has_changed(key, safe, risky):
    assert (effects(safe, risky, key), effects(risky, safe, key)) == ({"breaking"}, {"added"})


def test_a_tool_that_begins_to_require_tasks_has_changed():
    assert effects(None, {"taskSupport": "required"}, "execution") == {"breaking"}


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [
        ("annotations", None, {"readOnlyHint": False, "destructiveHint": True, "title": "New"}),
        ("annotations", READ_ONLY, READ_ONLY | {"destructiveHint": True}),
        ("execution", None, {"taskSupport": "forbidden"}),
    ],
)
def test_a_default_that_is_spelt_out_is_no_change(key, old, new):
    assert effects(old, new, key) == set()
