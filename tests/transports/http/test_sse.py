"""The parser of server-sent events."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from watcher.transports.http.sse import events


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"", []),
        (b"data: a\r\rdata: b\r\n\r\ndata: c\n\n", ["a", "b", "c"]),
        (b"\xef\xbb\xbfdata: a\n\n", ["a"]),
        (b"data: a\n\n\xef\xbb\xbfdata: b\n\n", ["a"]),
        (b": hello\n\nid: 1\nretry: 5\nData: no\ndata: a\n: between\ndata: b\n\n", ["a\nb"]),
        (b"data:a\n\ndata:  b: c \n\n", ["a", " b: c "]),
        (b"data\n\ndata\ndata\n\n", ["", "\n"]),
        (b"data: \xff\n\n", ["\ufffd"]),
        (
            'data: {"t":"a\u2028b\u2029\x85\x0b\x0c"}\n\n'.encode(),
            ['{"t":"a\u2028b\u2029\x85\x0b\x0c"}'],
        ),
    ],
)
def test_events_are_framed_as_the_standard_says(body, expected):
    assert [event.data for event in events(body)] == expected


def test_a_name_lasts_for_one_event():
    body = b"event: a\ndata: 1\n\ndata: 2\n\nevent: b\n\ndata: 3\n\n"
    assert [event.name for event in events(body)] == ["a", "message", "message"]


@pytest.mark.parametrize("tail", [b"", b"\n", b"\r\n"])
def test_a_last_event_without_its_blank_line_is_marked(tail):
    found = [(each.data, each.closed) for each in events(b"data: a\n\ndata: b" + tail)]
    assert found == [("a", True), ("b", False)]


LINE = st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), max_size=8)


@given(
    st.lists(st.lists(LINE, min_size=1, max_size=3), max_size=5),
    st.sampled_from(["\n", "\r", "\r\n"]),
)
def test_what_is_written_is_read_back_with_its_offset(written, newline):
    body, expected = b"", []
    for lines in written:
        body += ("".join(f"data: {line}{newline}" for line in lines) + newline).encode()
        expected.append(("\n".join(lines), len(body)))
    assert [(event.data, event.end) for event in events(body)] == expected
