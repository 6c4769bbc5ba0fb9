"""Regular expressions, JSONPaths and JSON Schemas, compiled once and bounded in time."""

import json
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import Annotated, Any

import jsonpath_rfc9535 as jsonpath
import regex
from pydantic import AfterValidator

from watcher.base.fields import Text
from watcher.base.templates import Unusable, Values, names_in, render

PATTERN_SECONDS = 1.0
_NOTES = ("title", "description", "default", "example", "examples", "deprecated", "definitions")
_PARTS = ("then", "else", "minContains", "maxContains", "exclusiveMinimum", "exclusiveMaximum")


@lru_cache(maxsize=4096)
def _pattern(text: str) -> regex.Pattern[str]:
    try:
        return regex.compile(text)
    except Exception as error:  # odd flags raise KeyError, ValueError and more
        raise Unusable(f"{text!r} is not a regular expression ({error})") from None


@lru_cache(maxsize=4096)
def _path(text: str) -> jsonpath.JSONPathQuery:
    return jsonpath.compile(text)


def search(pattern: str, text: str, values: Values) -> regex.Match[str] | None:
    return _search(render(pattern, values, regex.escape), text)


def _search(pattern: str, text: str) -> regex.Match[str] | None:
    try:
        return _pattern(pattern).search(text, timeout=PATTERN_SECONDS)
    except TimeoutError:
        took = f"took over {PATTERN_SECONDS:g} s on this reply"
        raise Unusable(f"the pattern {pattern} {took}; simplify it") from None


def select(path: str, document: Any, values: Values) -> list[tuple[tuple[str | int, ...], Any]]:
    """The location and value of each node that the path selects."""
    try:
        nodes = _path(render(path, values, _in_path)).find(document)
        return [(tuple(node.location), node.value) for node in nodes]
    except (jsonpath.JSONPathError, RecursionError, ArithmeticError, ValueError) as error:
        raise Unusable(f"{path} could not be evaluated: {error}") from None


def schema_violation(schema: dict[str, Any], document: Any) -> str | None:
    """The most telling way in which the document breaks the schema, if it does."""
    from jsonschema.exceptions import SchemaError, best_match
    from referencing.exceptions import Unresolvable

    try:
        error = best_match(_validator(json.dumps(schema)).iter_errors(document))
    except SchemaError as failure:
        raise Unusable(f"a value made the schema invalid: {failure.message}") from None
    except (Unresolvable, RecursionError, ArithmeticError) as failure:
        raise Unusable(f"the schema could not be evaluated: {failure}") from None
    return f"{error.json_path}: {error.message}" if error else None


def ref_target(schema: Any, root: Any) -> Any:
    """The part of `root` that the schema's `$ref` points to, or None. Nothing is fetched."""
    if not isinstance(schema, dict) or not isinstance(schema.get("$ref"), str):
        return None
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable

    # Opaque, because a server's schema may be malformed anywhere: only the pointer is followed.
    try:
        return Registry().resolver_with_root(Resource.opaque(root)).lookup(schema["$ref"]).contents
    except (Unresolvable, TypeError, ValueError):
        return None


@lru_cache(maxsize=1024)
def _validator(text: str) -> Any:
    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry

    def pattern(_: Any, wanted: str, instance: Any, __: Any) -> Iterator[ValidationError]:
        if isinstance(instance, str) and not _search(wanted, instance):
            yield ValidationError(f"{instance!r} does not match {wanted!r}")

    schema = json.loads(text)
    draft = validators.validator_for(schema, default=Draft202012Validator)
    draft.check_schema(schema)
    # An empty registry keeps a `$ref` from being fetched over the network.
    return validators.extend(draft, {"pattern": pattern})(schema, registry=Registry())  # type: ignore[no-untyped-call]


def _in_path(text: str) -> str:
    """Escapes that are valid inside both kinds of JSONPath string literal."""
    return "".join(f"\\u{ord(c):04x}" if c in "'\"\\" or c < " " else c for c in text)


def _trial(text: str) -> str:
    return render(text, dict.fromkeys(names_in(text), "1"))


def _check_pattern(text: str) -> str:
    try:
        _pattern(_trial(text))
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


def _check_schema(schema: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import SchemaError
    from referencing import Registry, Resource
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("$schema must be the URL of a draft; correct it, or leave it out")
    try:
        keywords = {*_validator(json.dumps(schema)).VALIDATORS, *_NOTES, *_PARTS}
    except SchemaError as error:
        problem = f"at {error.json_path}, {error.message}"
        raise ValueError(f"not a JSON Schema: {problem}; correct that keyword") from None
    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    pending = [(root, Registry().resolver_with_root(root))]
    while pending:
        part, resolver = pending.pop()
        if isinstance(part.contents, dict):
            _check_keywords(part.contents, keywords, resolver)
            pending += [(each, resolver.in_subresource(each)) for each in part.subresources()]
    return schema


def _check_keywords(schema: dict[str, Any], keywords: set[str], resolver: Any) -> None:
    from referencing.exceptions import Unresolvable

    # A validator skips keywords that it does not know, so a misspelt one would check nothing.
    for key in sorted(schema.keys() - keywords):
        if not key.startswith("$") and (close := get_close_matches(key, keywords, 1, 0.8)):
            raise ValueError(f"{key!r} is not a schema keyword; did you mean {close[0]!r}?")
    if isinstance(reference := schema.get("$ref"), str):
        try:
            resolver.lookup(reference)
        except (Unresolvable, TypeError, ValueError):
            problem = f"$ref {reference!r} is not in this schema, and is never fetched"
            raise ValueError(f"{problem}; put it under $defs") from None


Pattern = Annotated[Text, AfterValidator(_check_pattern)]
JsonPath = Annotated[str, AfterValidator(_check_path)]
JsonSchema = Annotated[dict[str, Any], AfterValidator(_check_schema)]
