"""Repairs mend form, and leave alone whatever would take a guess."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from watcher.checks.schemas import schema_violation
from watcher.kinds.llm.json_repair import Repair, repair
from watcher.model.evidence import NOT_JSON

ALL = set(Repair)
INVOICE = {
    "type": "object",
    "required": ["total"],
    "properties": {
        "total": {"type": "number", "default": 0},
        "id": {"type": ["string", "integer"]},
        "state": {"anyOf": [{"$ref": "#/$defs/state"}, {"type": "null"}]},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
        "parent": {"$ref": "#"},
    },
    "$defs": {
        "state": {"enum": ["approved", "paid", "in_progress"]},
        "line": {
            "type": "object",
            "required": ["n"],
            "properties": {"n": {"type": "integer", "default": 1}, "a unit": {"default": "kg"}},
        },
    },
}


@pytest.mark.parametrize(
    ("text", "more", "kind", "path"),
    [
        ('```json\n{"total": 1}\n```', {}, "code_fences", "$"),
        ('Here:\r\n```\r\n{"total": 1}\r\n```\r\nEnjoy!', {}, "code_fences", "$"),
        ('```JSON {"total": 1, "id": "```"}```', {"id": "```"}, "code_fences", "$"),
        ('{"invoice": {"total": 1}}', {}, "wrapper", "$"),
        ('{"total": "1.00", "id": "7"}', {"id": "7"}, "numeric_strings", "$.total"),
        (
            '{"total": 1, "parent": {"total": "9007199254740993"}}',
            {"parent": {"total": 9007199254740993}},
            "numeric_strings",
            "$.parent.total",
        ),
        ('{"total": 1, "state": "PAID"}', {"state": "paid"}, "enum_case", "$.state"),
        ('{"total": 1, "state": "aproved"}', {"state": "approved"}, "enum_spelling", "$.state"),
        (
            '{"total": 1, "lines": [{"n": 2}]}',
            {"lines": [{"n": 2, "a unit": "kg"}]},
            "defaults",
            '$.lines[0]["a unit"]',
        ),
    ],
)
def test_a_repair_is_recorded_and_made_only_if_allowed(text, more, kind, path):
    mended = repair(text, INVOICE, ALL)
    assert mended.value == {"total": 1} | more
    assert [(each.repair, each.path) for each in mended.repairs] == [(kind, path)]
    assert repair(text, INVOICE, {Repair(kind)}) == mended
    assert repair(text, INVOICE, ALL - {kind}).repairs == ()


def test_repairs_add_up():
    mended = repair('```\n{"result": {"total": "4", "state": "Paid"}}\n```', INVOICE, ALL)
    assert mended.value == {"total": 4, "state": "paid"}
    assert [each.detail for each in mended.repairs][2:] == ['"4" to 4', '"Paid" to "paid"']


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"total": 1',
        '```json\n{"total": 1\n```',
        "```json\n12",
        '```json\n{"total": 1}\n```\nor\n```json\n{"total": 2}\n```',
        '```json\n{"total": 1}\n```\nSorry, I mean {"total": 2}',
        '```json\n{"total": NaN}\n```',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_cut_or_ambiguous_text_stays_not_json(text):
    mended = repair(text, INVOICE, ALL)
    assert (mended.value, mended.repairs) == (NOT_JSON, ())


NOT_NUMBERS = ["1,234", "12 apples", "007", "1_0", "", "NaN", "1e999", "0.12345678901234567890123"]


@pytest.mark.parametrize(
    "document",
    [
        *({"total": text} for text in NOT_NUMBERS),
        {},
        {"total": 1, "lines": [{"n": "1.5"}]},
        {"total": 1, "lines": [{}]},
        {"parent": {"total": 1}},
        {"error": {"total": 0}},
        {"a": {"total": 1}, "b": {"total": 2}},
        [{"total": 1}],
    ],
)
def test_what_would_take_a_guess_is_left(document):
    mended = repair(json.dumps(document), INVOICE, ALL)
    assert (mended.value, mended.repairs) == (document, ())


@pytest.mark.parametrize(
    ("written", "choices", "wanted"),
    [
        ("cancelled", ["canceled", "open"], "canceled"),
        ("recieved", ["received"], "received"),
        ("In Progress", ["in_progress"], "in_progress"),
        ("authorised", ["authorized", "unauthorized"], "authorized"),
        ("invalid", ["valid"], None),
        ("paid", ["unpaid"], None),
        ("v1", ["v2"], None),
        ("version10", ["version1"], None),
        ("atypical", ["typical"], None),
        ("fired", ["hired"], None),
        ("employer", ["employee"], None),
        ("now_active", ["not_active"], None),
        ("no table", ["notable"], None),
        ("plan_a", ["plan_b"], None),
        ("grade-", ["grade"], None),
        ("Iceland", ["Ireland"], None),
        ("closes", ["close", "closed"], None),
        ("mb", ["MB", "Mb"], None),
    ],
)
def test_a_spelling_is_mended_only_where_it_can_mean_one_thing(written, choices, wanted):
    assert repair(json.dumps(written), {"enum": choices}, ALL).value == (wanted or written)


def test_a_default_never_meets_a_requirement_however_it_is_stated():
    schema = {"properties": {"tax": {"default": 0}}, "dependentRequired": {"total": ["tax"]}}
    assert repair('{"total": 1}', schema, ALL).value == {"total": 1}
    assert repair("{}", schema, ALL).value == {"tax": 0}


def test_a_schema_that_cannot_be_applied_repairs_nothing():
    assert repair('"1"', {"$ref": "#", "type": "number"}, ALL).repairs == ()


SCALARS = st.sampled_from([1, 2.5, "3", "x", None, True, "paid", "PAID", "aproved"])
LINES = st.lists(st.fixed_dictionaries({}, optional={"n": SCALARS, "a unit": SCALARS}), max_size=2)


def invoices(total, state, lines):
    return st.fixed_dictionaries(
        total, optional={"id": st.just("7"), "state": state, "lines": lines}
    )


@given(
    invoices(
        {"total": st.integers() | st.floats(allow_nan=False, allow_infinity=False)},
        st.sampled_from([None, "paid", "approved"]),
        st.lists(st.fixed_dictionaries({"n": st.integers(), "a unit": SCALARS}), max_size=2),
    )
)
def test_valid_output_is_never_changed(document):
    assert schema_violation(INVOICE, document) is None
    mended = repair(json.dumps(document), INVOICE, ALL)
    assert (json.dumps(mended.value), mended.repairs) == (json.dumps(document), ())


@given(invoices({}, SCALARS, LINES) | invoices({"total": SCALARS}, SCALARS, LINES))
def test_a_missing_required_field_never_appears(document):
    value = repair(f"```json\n{json.dumps(document)}\n```", INVOICE, ALL).value
    assert value.keys() == document.keys()
    has_n = [["n" in line for line in each.get("lines", [])] for each in (value, document)]
    assert has_n[0] == has_n[1]
