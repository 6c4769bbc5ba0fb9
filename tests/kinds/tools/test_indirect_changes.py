"""A change is found wherever the schema keeps it."""

import pytest

from watcher.kinds.tools.changes import Effect, changes_between

LINK = {"$ref": "#/$defs/Status"}


def effects(old, new):
    lists = ({"save": {"inputSchema": {"type": "object", **each}}} for each in (old, new))
    return [each.effect for each in changes_between(*lists)]


@pytest.mark.parametrize(
    "argument", [{"allOf": [LINK]}, {"additionalProperties": LINK}, {"prefixItems": [LINK]}]
)
def test_a_definition_is_compared_behind_any_keyword(argument):
    def schema(*values, **more):
        return {"properties": {"a": argument}, "$defs": {"Status": {"enum": list(values)}}, **more}

    assert effects(schema("draft", "live"), schema("live")) == [Effect.BREAKING]
    assert effects(schema("live"), schema("draft", "live")) == [Effect.ADDED]
    assert effects(schema("live"), schema("live", title="Save")) == []


def test_a_definition_that_holds_itself_is_unchanged():
    node = {"properties": {"children": {"additionalProperties": LINK}}}
    schema = {"properties": {"a": {"allOf": [LINK]}}, "$defs": {"Status": node}}
    assert effects(schema, schema | {"title": "Save"}) == []


def test_an_alternative_does_not_hide_what_all_require():
    either = {"anyOf": [{"required": ["id"]}, {"required": ["slug"]}]}
    before = either | {"required": ["text"]}
    assert effects(before, either | {"required": ["text", "site"]}) == [Effect.BREAKING]
    assert effects(before, before | {"title": "Save"}) == []


def test_long_values_are_compared_to_their_end():
    old, new = ({"properties": {"a": {"enum": ["x" * 500 + end]}}} for end in "12")
    assert effects(old, new) == [Effect.BREAKING]
