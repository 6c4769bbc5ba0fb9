"""A log's rows are those that were written, however the file is encoded or grows."""

import csv
import io
import json

from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.depth import examples, soup
from tests.kinds.log.conftest import Watch
from watcher.kinds.log.layout import Layout
from watcher.kinds.log.lines import Lines, encoding_of
from watcher.kinds.log.rows import rows_of

KEYS = ("tool", "note")
CELLS = soup(*"ab,;\t \"'\né😀\x85\u2028", "\r\n", most=4)
ROWS = st.lists(
    st.tuples(st.sampled_from(["x", "é😀", 'a"b', "a,b"]), CELLS), min_size=1, max_size=5
)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"])
ENDS = st.sampled_from(["\n", "\r\n"])
DAMAGE = st.lists(
    st.sampled_from(
        [
            *(b"x", b",", b'"', b"\n", b"\r", b"\0", b"\xff", b"\xd8", b"\xc3", b"\xef\xbb\xbf"),
            *(b"x,y\n", b'{"tool": ', b"1e999", b"NaN", b'"\\ud800"', b"[" * 2000, b"}\n"),
        ]
    ),
    max_size=12,
).map(b"".join)


def written(rows, separator, end):
    if not separator:
        objects = (dict(zip(KEYS, row, strict=True)) for row in rows)
        return "".join(json.dumps(each, ensure_ascii=False) + end for each in objects)
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    return text.getvalue()


def read(content, separator):
    stream = io.BytesIO(content)
    lines = Lines(stream, encoding_of(stream, None), 0, len(content), lambda: False)
    return list(rows_of(lines, Layout(separator, KEYS, KEYS), (), len(content)))


@examples(80)
@given(ROWS, st.sampled_from([",", ";", "\t", ""]), ENDS, ENCODINGS)
def test_what_the_standard_library_writes_is_read_back(rows, separator, end, encoding):
    content = written(rows, separator, end).encode(encoding)
    found = read(content, separator)
    expected = [(tool, note.strip() if separator else note) for tool, note in rows]
    assert [row.problem or tuple(row.values.values()) for row in found] == expected
    assert found[-1].end == len(content)


@examples(150)
@given(st.sampled_from([b"x,y\n", b"\xff\xfex\0"]), DAMAGE, st.sampled_from([",", ""]))
def test_any_bytes_are_rows_that_move_the_cursor_forward_to_the_end(start, damage, separator):
    content = start + damage
    content += b"\0" * (len(content) % 2)
    ends = [row.end for row in read(content, separator)]
    assert ends == sorted(set(ends))
    assert ends[-1] == len(content)


@examples(5)
@given(ROWS, st.sampled_from([",", ""]), ENDS, ENCODINGS, st.sets(st.integers(0), max_size=3))
async def test_each_row_counts_once_wherever_its_writer_pauses(
    project, rows, separator, end, encoding, pauses
):
    content = written([KEYS] * bool(separator) + rows, separator, end).encode(encoding)
    watch, counted = Watch(project), 0
    name = "calls.csv" if separator else "calls.jsonl"
    done = 0
    watch.write(b"", name)
    for size in sorted({*(pause % len(content) for pause in pauses), len(content)}):
        watch.append(content[done:size], name)
        done = size
        counted += sum((await watch.findings(file=name, encoding=None)).values())
    assert counted == len(rows)


@examples(8)
@given(DAMAGE, st.sampled_from(["calls.csv", "calls.jsonl"]))
async def test_damage_gives_a_record_that_is_json(project, damage, name):
    watch = Watch(project)
    watch.write((b"tool,v\nx,1\n" if "csv" in name else b'{"tool": "x", "v": 1}\n') + damage, name)
    watch.append(b'\n{"tool": "search", "v": NaN}\n{"tool": "search", "v": 1e999}\n', name)
    run = await watch.run(file=name, forbid={"$.v": {"not_equals": 1}}, optional_fields=["$.v"])
    assert run.outcome == "fail"
    json.dumps(run.record(), allow_nan=False, ensure_ascii=False).encode()
