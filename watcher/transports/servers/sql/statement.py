"""A statement as it is written: its parameters, whether it writes, and which rows it names.

The server has the last word: a read's transaction is read-only, and a write's rows are counted.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<blank> \s+ | --[^\n]* | /\*.*?\*/ )
    | (?P<quoted> '[^']*' | "[^"]*" | `[^`]*` | \$(?P<tag>[A-Za-z_]\w*|)\$.*?\$(?P=tag)\$ )
    | (?<![\w:\]]) (?P<parameter> :[A-Za-z_]\w* )
    | (?P<word> [\w$]+ )
    | (?P<open> ['"`] | /\* )
    | (?P<sign> . )
    """,
    re.VERBOSE | re.DOTALL,
)
_READS = ("select", "with", "values", "table", "show", "explain")
_WRITES = ("insert", "update", "delete", "replace", "merge")
_MORE_TABLES = {"from", "using", "join", ",", "or", "ignore", "low_priority", "quick"}


class _Token(NamedTuple):
    sort: str
    text: str
    depth: int


class Statement:
    """Raises ValueError for one that is not to be sent."""

    def __init__(self, text: str) -> None:
        self._tokens = tokens = list(_tokens(text))
        while tokens and (tokens[-1].sort == "blank" or tokens[-1].text == ";"):
            tokens.pop()
        self.words = [each.text.lower() for each in tokens if each.sort == "word"]
        self.verb = self.words[0] if self.words else ""
        self.parameters = _parameters(tokens)
        self.only_reads = self.verb in _READS
        if mistake := next(self._mistakes(), None):
            raise ValueError(mistake)

    def _mistakes(self) -> Iterator[str]:
        for sort, text, _ in self._tokens:
            if sort == "open":
                yield f"has a {text} that is never closed; inside a string, write ' as ''"
            elif sort == "quoted" and re.search(r"(?<!\\)(\\\\)*\\['\"]\Z", text):
                yield "has a \\ before a quote, which databases read differently; use `params`"
            elif text == ";":
                yield "is several statements; give each a step of its own"
            elif sort == "word" and re.fullmatch(r"\$\d+", text):
                yield f"has the placeholder {text}; write it like :id, with `params`"
        if self.verb not in (*_READS, *_WRITES):
            rule = "a write is an INSERT, UPDATE or DELETE, whose rows can be counted and undone"
            yield f"is neither a SELECT nor a write that is sent; {rule}"
        elif self._has_an_inner_write():
            yield "has a write inside it, whose rows cannot be counted; begin a step with that"
        elif self.only_reads and "into" in self.words:
            yield "writes by way of INTO; begin a write with INSERT, UPDATE or DELETE"

    def _has_an_inner_write(self) -> bool:
        """As in `with gone as (delete …) select …`, or `with old as (…) delete …`."""
        texts = [each.text.lower() for each in self._tokens if each.sort != "blank"]
        return any(
            before in "()" and word in ("insert", "update", "delete", "merge") and after != "("
            for before, word, after in zip(texts, texts[1:], texts[2:], strict=False)
        )

    def _outermost(self) -> list[str]:
        return [each.text.lower() if not each.depth else "" for each in self._tokens]

    def _between(self, start: str, *ends: str) -> list[_Token]:
        """What follows a keyword outside all brackets, up to the first of some others."""
        outer = self._outermost()
        if start not in outer:
            return []
        first = outer.index(start) + 1
        last = next((n for n in range(first, len(outer)) if outer[n] in ends), len(outer))
        return self._tokens[first:last]

    @property
    def overwrites(self) -> bool:
        """Whether it may change a row that exists, as an INSERT can on a conflict."""
        return self.verb != "insert" or not {"update", "replace"}.isdisjoint(self._outermost())

    @property
    def selecting(self) -> list[str]:
        """The parameters that choose its rows."""
        return [] if self.verb == "insert" else _parameters(self._between("where", "returning"))

    @property
    def rows(self) -> str | None:
        """`TABLE where CONDITION`, for a statement on one table that has a condition."""
        ends = {
            "select": ("from", "where"),
            "delete": ("from", "where"),
            "update": ("update", "set"),
        }
        if self.verb not in ends or not self.selecting:
            return None
        table = self._between(*ends[self.verb])
        others = self._between("set", "where") if self.verb == "update" else []
        outer = {each.text.lower() for each in table if not each.depth}
        if outer & _MORE_TABLES or any(t.text.lower() == "from" and not t.depth for t in others):
            return None
        return f"{_joined(table)} where {_joined(self._between('where', 'returning'))}"

    @property
    def has_a_limit(self) -> bool:
        return "limit" in self._outermost()

    @property
    def selects_all(self) -> bool:
        return self.verb == "select" and _joined(self._between("select", "from")) == "*"

    def with_placeholders(self, placeholder: Callable[[int], str], escape: bool = False) -> str:
        """For a driver, which is given a value for each use. `escape` doubles each %."""
        numbers = iter(range(1, len(self.parameters) + 1))
        return "".join(
            placeholder(next(numbers))
            if sort == "parameter"
            else text.replace("%", "%%" if escape else "%")
            for sort, text, _ in self._tokens
        )

    @property
    def names(self) -> set[str]:
        """Everything in it that could be a table's name."""
        quoted = (each.text for each in self._tokens if each.text[0] in '`"')
        return {*self.words, *(each[1:-1].lower() for each in quoted)}


def _tokens(text: str) -> Iterator[_Token]:
    depth = 0
    for found in _TOKEN.finditer(text):
        depth -= found[0] == ")"
        yield _Token(str(found.lastgroup), found[0], depth)
        if found.lastgroup == "open":
            return
        depth += found[0] == "("


def _parameters(tokens: list[_Token]) -> list[str]:
    return [each.text[1:] for each in tokens if each.sort == "parameter"]


def _joined(tokens: list[_Token]) -> str:
    return "".join(" " if each.sort == "blank" else each.text for each in tokens).strip()


parsed = lru_cache(maxsize=4096)(Statement)
