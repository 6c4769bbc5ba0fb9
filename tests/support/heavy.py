"""Checks that never end and replies that are slow to read, for the tests of isolation."""

import json
from pathlib import Path

LETTERS = "a" * 60 + "!"
BACKTRACKING_PATH = "$[?match(@, '(a|aa)+')]"
NESTED_FILTERS = "$" + "[?$" * 8 + "[?@ == 'x']" + "]" * 8
"""On a list of 20, it takes 20 ** 9 steps."""
FORKING_SCHEMA = {
    "$ref": "#/$defs/d0",
    "$defs": {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    | {"d60": {"unevaluatedProperties": True}},
}
"""On an object, it takes 2 ** 60 steps."""
BACKTRACKING_SCHEMA = {"patternProperties": {r"^(?=a)(a|aa)+\1$": {"type": "null"}}}


def chat_stream(events, filler=b"data:{}\n\n"):
    """A finished answer of `openai-chat`, after so many events that say nothing."""
    last = {"choices": [{"delta": {"content": "Paris"}, "finish_reason": "stop"}]}
    return filler * events + f"data:{json.dumps(last)}\n\ndata:[DONE]\n\n".encode()


def descendants(pid):
    """The ids of a process's children, and of theirs. It needs Linux."""
    children = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        if (fields := _stat(path)) and fields[0] != "Z":
            children.setdefault(int(fields[1]), []).append(int(path.parent.name))
    found = list(children.get(pid, ()))
    for each in found:
        found += children.get(each, ())
    return found


def is_running(pid):
    return _stat(Path(f"/proc/{pid}/stat"))[:1] not in ([], ["Z"])


def _stat(path):
    try:
        return path.read_text().rpartition(")")[2].split()
    except OSError:
        return []
