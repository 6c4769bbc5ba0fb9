"""No encoding is guessed, and a row that does not decode is neither passed nor lost."""

import pytest

REFUSED = {"forbid": {"$.status": "отказ"}, "tool_field": None, "tools_from": None}


def names_encoding(run):
    return (run.outcome, run.reason) == ("fail", "probe_error") and "`encoding`" in run.summary


@pytest.mark.parametrize("manual", [True, False])
@pytest.mark.parametrize("end", ["\n", "", "\n3,ok\n"])
@pytest.mark.parametrize("row", ["2,отказ", '"2\n",отказ'])
async def test_a_forbidden_row_in_cp1251_fails_and_is_found_once_that_is_set(
    watch, row, end, manual
):
    watch.write(f"id,status\n1,ok\n{row}{end}".encode("cp1251"), age=7200)
    run = await watch.run(manual=manual, id_field="id", **REFUSED)
    assert names_encoding(run), run.summary
    assert "calls.csv, line 3" in run.summary
    assert await watch.findings(encoding="cp1251") == {"отказ": 1}
    assert await watch.findings() == {}


async def test_a_header_that_does_not_decode_names_encoding_and_the_rows_wait(watch):
    watch.write("средство\nghost\n".encode("cp1251"))
    assert names_encoding(await watch.run(tool_field="средство"))
    assert await watch.findings(encoding="cp1251") == {"ghost": 1}


@pytest.mark.parametrize("encoding", [None, "utf-8"])
async def test_a_stray_byte_fails_one_run_and_costs_no_row(watch, encoding):
    watch.write(b"tool,note\nfirst,\xff\nsecond,\n")
    run = await watch.run(encoding=encoding)
    assert run.details["findings"] == {"first": 1, "second": 1}
    assert [each.sticky for each in run.faults if each.reason == "probe_error"] == [True]
    watch.append("third,\ufffd\n")
    assert await watch.findings() == {"third": 1}


async def test_a_writer_that_rests_inside_a_character_fails_nothing(watch):
    watch.write(b"tool\nsearch\ncaf\xc3", age=7200)
    run = await watch.run()
    assert (run.outcome, "`encoding`" in run.summary) == ("degraded", True)
    watch.append(b"\xa9\n")
    assert await watch.findings() == {"café": 1}


@pytest.mark.parametrize(
    ("written", "stated"),
    [
        ("utf-16-le", "utf-16"),
        ("utf-16-be", "utf-16"),
        ("utf-32-be", "utf-32"),
        ("utf-32-le", "utf-32-le"),
    ],
)
async def test_a_wide_encoding_that_no_mark_tells_must_be_set(watch, written, stated):
    watch.write('{"tool": "café"}\n'.encode(written), "calls.jsonl")
    assert names_encoding(await watch.run(file="calls.jsonl"))
    assert await watch.findings(encoding=stated) == {"café": 1}


@pytest.mark.parametrize(
    ("stated", "written", "tool"),
    [
        ("latin-1", "latin-1", "a\x80"),
        ("cp437", "cp437", "é"),
        ("shift_jis", "shift_jis", "検索〜"),
        ("cp1251", "utf-16", "ищи"),
        (None, "utf-32", "ищи"),
        ("cp1251", "utf-8-sig", "ищи"),
    ],
)
async def test_a_stated_encoding_is_pythons_and_a_mark_overrules_it(watch, stated, written, tool):
    watch.write(f"tool\n{tool}\n".encode(written))
    assert await watch.findings(encoding=stated) == {tool: 1}


@pytest.mark.parametrize(("cell", "value"), [("e\u0301", "é"), ("é", "e\u0301")])
async def test_an_accent_matches_whether_or_not_it_is_joined_to_its_letter(watch, cell, value):
    watch.write(f"tool,status\nsearch,refus{cell}\n")
    run = await watch.run(forbid={"$.status": {"one_of": [f"refus{value}"]}})
    assert run.reason == "expectation_failed"
