"""Regular expressions and JSONPaths, compiled once."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any

import jsonpath_rfc9535 as jsonpath
import regex
from pydantic import AfterValidator

from watcher.base.fields import Text
from watcher.base.templates import Unusable, Values, names_in, render
from watcher.checks.bounds import limited

PATTERN_SECONDS = 1.0


@lru_cache(maxsize=4096)
def compiled(text: str) -> regex.Pattern[str]:
    try:
        return regex.compile(text)
    except Exception as error:  # odd flags raise KeyError, ValueError and more
        raise Unusable(f"{text!r} is not a regular expression ({error})") from None


@lru_cache(maxsize=4096)
def _path(text: str) -> jsonpath.JSONPathQuery:
    return jsonpath.compile(text)


def search(pattern: str, text: str, values: Values) -> regex.Match[str] | None:
    return search_as_is(render(pattern, values, regex.escape), text)


def search_as_is(pattern: str, text: str) -> regex.Match[str] | None:
    try:
        return compiled(pattern).search(text, timeout=PATTERN_SECONDS)
    except TimeoutError:
        took = f"took over {PATTERN_SECONDS:g} s on this reply"
        raise Unusable(f"the pattern {pattern} {took}; simplify it") from None


def _nodes(path: str, document: Any, values: Values) -> Iterator[jsonpath.JSONPathNode]:
    try:
        yield from _path(render(path, values, _in_path)).finditer(document)
    except (jsonpath.JSONPathError, RecursionError, ArithmeticError, ValueError) as error:
        raise Unusable(f"{path} could not be evaluated: {error}") from None


def select(path: str, document: Any, values: Values) -> list[tuple[tuple[str | int, ...], Any]]:
    """The location and value of each node that the path selects."""
    return limited(lambda: [(node.location, node.value) for node in _nodes(path, document, values)])


def values_at(path: str, document: Any, values: Values) -> list[Any]:
    """Like `select`, without the locations, which take far more memory than the document."""
    return limited(lambda: [node.value for node in _nodes(path, document, values)])


def _in_path(text: str) -> str:
    """Escapes that are valid inside both kinds of JSONPath string literal."""
    return "".join(f"\\u{ord(c):04x}" if c in "'\"\\" or c < " " else c for c in text)


def _trial(text: str) -> str:
    return render(text, dict.fromkeys(names_in(text), "1"))


def _check_pattern(text: str) -> str:
    try:
        compiled(_trial(text))
    except Unusable as error:
        advice = "put a backslash before a character that is meant literally"
        raise ValueError(f"{error}; {advice}") from None
    return text


def _check_path(text: str) -> str:
    try:
        _path(_trial(text))
    except (jsonpath.JSONPathError, RecursionError, ArithmeticError, ValueError) as error:
        advice = "write it like $.id or $.items[*]['a-b']"
        raise ValueError(f"{text!r} is not a JSONPath ({error}); {advice}") from None
    return text


Pattern = Annotated[Text, AfterValidator(_check_pattern)]
JsonPath = Annotated[str, AfterValidator(_check_path)]
