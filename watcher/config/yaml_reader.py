"""YAML as plain data that remembers its lines, read under limits.

The tree is built from the parser's events. PyYAML's own composer recurses without limit, keeps
the last of two equal keys in silence, and reads `no`, `010` and `1:30` as YAML 1.1 does.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from watcher.config.problems import ConfigError, Place, Problem

MAX_DEPTH = 64
MAX_EXPANDED = 100_000_000
"""Bytes, once aliases and matrices are written out."""
_NODE_BYTES = 16
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels; flatten it"
_NO_TAGS = "YAML tags are not read; remove it, or quote a value starting with !"
_QUOTE_IT = 'put quotes around a value that holds {, }, [, ": " or " #", such as "{{ id }}"'


class Map(dict[str, Any]):
    """A YAML mapping, with the line of each key."""

    __slots__ = ("line", "lines")
    line: int
    lines: dict[str, int]


class Seq(list[Any]):
    """A YAML list, with the line of each item."""

    __slots__ = ("line", "lines")
    line: int
    lines: list[int]


class Decimal(float):
    """A number that prints as it was written, for where text is wanted: `1.10` is not `1.1`."""

    text: str

    def __str__(self) -> str:
        return self.text


def expanded_size(node: Any) -> int:
    if isinstance(node, dict):
        return _NODE_BYTES + sum(len(key) + expanded_size(item) for key, item in node.items())
    if isinstance(node, list):
        return _NODE_BYTES + sum(map(expanded_size, node))
    return _NODE_BYTES + (len(node) if isinstance(node, str) else 0)


@dataclass
class _Open:
    """A mapping or list whose end has not been read yet."""

    node: Map | Seq
    anchor: str | None
    size_before: int
    height: int = 0
    key: str | None = None
    key_line: int = 0
    merges: bool = False
    merged: tuple[Any, ...] = ()

    @property
    def wants_key(self) -> bool:
        return isinstance(self.node, Map) and self.key is None


class YamlReader:
    """Reads the files of one config, which share the limit on expansion."""

    def __init__(self, problems: list[Problem]) -> None:
        self.size = 0
        self._problems = problems

    def read(self, file: Path, content: bytes) -> list[Any]:
        """The file's documents. Raises ConfigError when it cannot be read to its end."""
        self._file = file
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._documents: list[Any] = []
        try:
            for event in yaml.parse(content, _Loader):
                self._take(event)
        except yaml.MarkedYAMLError as error:
            raise self._stop(*_syntax(error, content)) from None
        except yaml.reader.ReaderError as error:
            line = content.count(b"\n", 0, error.position) + 1
            message = f"not readable text ({error.reason}); save it as UTF-8"
            raise self._stop(line, message) from None
        except UnicodeDecodeError:  # of the %-escapes in a tag, which libyaml lets through
            raise self._stop(0, _NO_TAGS) from None
        return self._documents

    def _stop(self, line: int, message: str) -> ConfigError:
        return ConfigError([Problem(Place(self._file, line), message)])

    def _take(self, event: Any) -> None:
        line = event.start_mark.line + 1
        if (tag := getattr(event, "tag", None)) and not tag.endswith(":str"):
            raise self._stop(line, _NO_TAGS)
        if isinstance(event, yaml.ScalarEvent):
            plain = not event.style and not tag
            value = _scalar(event.value) if plain else event.value
            self.size += (size := _NODE_BYTES + len(event.value))
            if event.anchor:
                self._anchors[event.anchor] = (value, size, 0)
            if self._open and (parent := self._open[-1]).wants_key:
                value, parent.merges = event.value, plain and event.value == "<<"
            self._add(value, line, 0)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                # Its name is not repeated: it may be a password that starts with `*`.
                advice = "define its &anchor earlier in this file, or quote a value starting with *"
                raise self._stop(line, f"unknown alias; {advice}")
            value, size, height = self._anchors[event.anchor]
            self.size += size
            self._add(value, line, height)
        elif isinstance(event, yaml.CollectionStartEvent):
            node: Any = Map() if isinstance(event, yaml.MappingStartEvent) else Seq()
            node.line, node.lines = line, {} if isinstance(node, Map) else []
            self._check_depth(line, 1)
            self._open.append(_Open(node, event.anchor, self.size))
            self.size += _NODE_BYTES
        elif isinstance(event, yaml.CollectionEndEvent):
            done = self._open.pop()
            self._merge(done)
            size, height = self.size - done.size_before, done.height + 1
            if done.anchor:
                self._anchors[done.anchor] = (done.node, size, height)
            self._add(done.node, done.node.line, height)

    def _check_depth(self, line: int, more: int) -> None:
        if len(self._open) + more > MAX_DEPTH:
            raise self._stop(line, _TOO_DEEP)

    def _add(self, value: Any, line: int, height: int) -> None:
        if self.size > MAX_EXPANDED:
            message = f"aliases expand the config beyond the limit of {MAX_EXPANDED // 10**6} MB"
            raise self._stop(line, f"{message}; use fewer aliases inside aliases")
        self._check_depth(line, height)
        if not self._open:
            self._documents.append(value)
            return
        parent = self._open[-1]
        parent.height = max(parent.height, height)
        if isinstance(parent.node, Seq):
            parent.node.append(value)
            parent.node.lines.append(line)
        elif parent.key is None:
            if not isinstance(value, str):
                raise self._stop(line, f"a key must be text; {_QUOTE_IT}")
            parent.key, parent.key_line = value, line
        else:
            self._set(parent, parent.node, parent.key, value)
            parent.key, parent.merges = None, False

    def _set(self, parent: _Open, node: Map, key: str, value: Any) -> None:
        if parent.merges:
            parent.merged += tuple(value) if isinstance(value, Seq) else (value,)
        elif key in node:
            message = f"duplicate key {key!r}, also on line {node.lines[key]}; keep one of them"
            self._problems.append(Problem(Place(self._file, parent.key_line), message))
        else:
            node[key], node.lines[key] = value, parent.key_line

    def _merge(self, done: _Open) -> None:
        """Merged keys come first, as the order of a flow's steps would suggest; own values win."""
        if not done.merged or not isinstance(node := done.node, Map):
            return
        own = dict(node)
        node.clear()
        for source in done.merged:
            if not isinstance(source, Map):
                raise self._stop(node.line, "`<<` merges mappings only; give it an alias of one")
            for key, value in source.items():
                node.setdefault(key, value)
                node.lines.setdefault(key, source.lines[key])
        node.update(own)


def _scalar(text: str) -> Any:
    if len(text) < 6 and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        number = Decimal(text)
        number.text = text
        return number
    return text


def _syntax(error: yaml.MarkedYAMLError, content: bytes) -> tuple[int, str]:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    text = b"".join(content.splitlines()[line - 1 : line])
    if "nesting depth" in str(error.problem):  # libyaml's own limit, met while it looks ahead
        return line, _TOO_DEEP
    advice = f"check the indentation, and {_QUOTE_IT}"
    if b"\t" in text:
        advice = "indent with spaces, not tabs"
    elif "\xa0".encode() in b"".join(content.splitlines()[max(line - 2, 0) : line]):
        advice = "replace the no-break space on this line or the one above with a plain space"
    elif "escape" in str(error.problem):
        advice = "use single quotes around a value that holds a backslash"
    begun = error.context_mark
    since = f" {error.context} from line {begun.line + 1}" if begun and error.context else ""
    return line, f"not valid YAML: {error.problem}{since}; {advice}"
