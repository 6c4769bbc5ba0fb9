"""A statement as it is written: its parameters, whether it writes, and which rows it names.

The server has the last word: a read's transaction is read-only, and a write's rows are counted.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from watcher.transports.servers.sql.query import Bound, Query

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
_NAME = r"""(?: (?:"[^"]*")+ | (?:`[^`]*`)+ | [\w$]+ )"""
_TABLE_NAME = re.compile(
    rf"(?: only\b [\s(]* )? (?P<name> {_NAME} (?: \s*\.\s* {_NAME} )* )", re.VERBOSE | re.IGNORECASE
)
_READS = ("select", "with", "values", "table", "show", "explain")
_WRITES = ("insert", "update", "delete", "replace", "merge")
_MORE_TABLES = {"from", "using", "join", ",", "or", "ignore", "low_priority", "quick"}
_AROUND_THE_TABLE = {
    "select": ("from", "where"),
    "delete": ("from", "where"),
    "update": ("update", "set"),
}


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
        """Each token in lower case, or "" if it is in brackets or a name, as in `t.order`."""
        previous = ["", *(token.text for token in self._tokens)]
        return [
            "" if token.depth or before in (".", "@") else token.text.lower()
            for before, token in zip(previous, self._tokens, strict=False)
        ]

    def _span(self, start: str, *ends: str) -> slice:
        """What follows a keyword outside all brackets, up to the first of some others."""
        outer = self._outermost()
        if start not in outer:
            return slice(0, 0)
        first = outer.index(start) + 1
        last = next((n for n in range(first, len(outer)) if outer[n] in ends), len(outer))
        return slice(first, last)

    def _between(self, start: str, *ends: str) -> list[_Token]:
        return self._tokens[self._span(start, *ends)]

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
        if self.verb not in _AROUND_THE_TABLE or not self.selecting:
            return None
        table = self._between(*_AROUND_THE_TABLE[self.verb])
        others = self._between("set", "where") if self.verb == "update" else []
        outer = {each.text.lower() for each in table if not each.depth}
        if outer & _MORE_TABLES or any(t.text.lower() == "from" and not t.depth for t in others):
            return None
        return f"{_joined(table)} where {_joined(self._between('where', 'returning'))}"

    @property
    def table(self) -> Query:
        """The table of a statement that has `rows`, as it is written, with any alias."""
        return Query(*(token.text for token in self._between(*_AROUND_THE_TABLE[self.verb])))

    @property
    def table_name(self) -> str:
        """The name alone of that table, with its schema and its quotes if it has them."""
        tokens = self._between(*_AROUND_THE_TABLE[self.verb])
        found = _TABLE_NAME.match(_joined(tokens))
        return found["name"] if found else _joined(tokens)

    @property
    def returns_rows(self) -> bool:
        return self.only_reads or "returning" in self._outermost()

    @property
    def selects_all(self) -> bool:
        return self.verb == "select" and _joined(self._between("select", "from")) == "*"

    def query(self, values: Mapping[str, Any]) -> Query:
        """The whole statement, with a value for each of its parameters."""
        return _bound(self._tokens, values)

    def preview(self, columns: Query, values: Mapping[str, Any], limit: int) -> Query:
        """A SELECT of the rows that this write would change. The write's own LIMIT comes first."""
        choice = self._span("where", "returning")
        ending = "" if "limit" in self._outermost()[choice] else f"\nlimit {limit}"
        where = _bound(self._tokens[choice], values)
        return Query("select ", columns, " from ", self.table, " where ", where, ending)

    def narrowed(self, condition: Query, values: Mapping[str, Any]) -> Query:
        """This write, for only those of its rows that also meet the condition."""
        span = self._span("where", "order", "limit", "returning")
        before = _bound(self._tokens[: span.start], values)
        own_condition = _bound(self._tokens[span], values)
        after = _bound(self._tokens[span.stop :], values)
        # The line break ends any comment that closes the statement's own condition.
        return Query(before, " (", own_condition, "\n) and (", condition, ") ", after)

    @property
    def written_names(self) -> set[str]:
        """Every word that could name a table which it writes to, or that table's schema."""
        tokens = self._between(self.verb, "set", "values", "select", "where")
        if self.verb in ("insert", "replace"):  # Their brackets hold columns, and no tables.
            tokens = [token for token in tokens if not token.depth]
        words = {token.text for token in tokens if token.sort == "word"}
        in_quotes = {token.text[1:-1] for token in tokens if token.text[0] in '`"'}
        return {name.lower() for name in words | in_quotes}


def _bound(tokens: list[_Token], values: Mapping[str, Any]) -> Query:
    return Query(
        *(Bound(values[text[1:]]) if sort == "parameter" else text for sort, text, _ in tokens)
    )


def _tokens(text: str) -> Iterator[_Token]:
    depth = 0
    for found in _TOKEN.finditer(text):
        depth -= found[0] in (")", "]")
        yield _Token(str(found.lastgroup), found[0], depth)
        if found.lastgroup == "open":
            return
        depth += found[0] in ("(", "[")


def _parameters(tokens: list[_Token]) -> list[str]:
    return [each.text[1:] for each in tokens if each.sort == "parameter"]


def _joined(tokens: list[_Token]) -> str:
    return "".join(" " if each.sort == "blank" else each.text for each in tokens).strip()


parsed = lru_cache(maxsize=4096)(Statement)
