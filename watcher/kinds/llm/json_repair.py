"""Mending the form of a model's JSON, without ever adding to or choosing what it says."""

import copy
import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Any

from watcher.base.templates import Unusable
from watcher.base.text import shown
from watcher.checks.schemas import ref_target, schema_violation
from watcher.kinds.llm.enum_match import nearest_choice
from watcher.model.evidence import NOT_JSON, parse_json

Schema = dict[str, Any]

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,99})?([eE][+-]?[0-9]{1,3})?")
_LANGUAGE = re.compile(r"\A[ \t]*json[c5]?", re.IGNORECASE)
_NOT_AN_ANSWER = re.compile(r"error|exception|fail|refus|invalid|example|sample|schema", re.I)


# The repairs that `repair` may allow. A docstring would show in `watcher schema`.
class Repair(StrEnum):
    CODE_FENCES = "code_fences"
    WRAPPER = "wrapper"
    NUMERIC_STRINGS = "numeric_strings"
    ENUM_CASE = "enum_case"
    ENUM_SPELLING = "enum_spelling"
    DEFAULTS = "defaults"


@dataclass(frozen=True)
class AppliedRepair:
    repair: Repair
    path: str
    detail: str


@dataclass(frozen=True)
class Repaired:
    value: Any
    """The document, or NOT_JSON. It may still break the schema."""
    repairs: tuple[AppliedRepair, ...] = ()


def repair(text: str, schema: Schema | None, allowed: Collection[Repair]) -> Repaired:
    """Apply the allowed repairs. All but `code_fences` need a schema to say what is right."""
    found = Repaired(parse_json(text))
    if found.value is NOT_JSON and Repair.CODE_FENCES in allowed:
        found = _unfenced(text)
    if found.value is NOT_JSON or not schema:
        return found
    try:
        mended = _Mender(schema, allowed).mend(found.value)
    except (Unusable, RecursionError):
        return found  # validating it again reports why the schema cannot be applied
    return Repaired(mended.value, found.repairs + mended.repairs)


def _unfenced(text: str) -> Repaired:
    before, _, rest = text.partition("```")
    block, closed, after = rest.rpartition("```")
    # With two blocks, `block` holds a fence and does not parse. JSON outside is a rival too.
    if closed and not re.search(r"[{}]|\[\s*[\[\]\"\d-]", before + after):
        value = parse_json(_LANGUAGE.sub("", block.strip("`")))
        if value is not NOT_JSON:
            prose = " and the text around it" if (before + after).strip() else ""
            applied = AppliedRepair(Repair.CODE_FENCES, "$", f"removed a fence{prose}")
            return Repaired(value, (applied,))
    return Repaired(NOT_JSON)


class _Mender:
    def __init__(self, schema: Schema, allowed: Collection[Repair]) -> None:
        self._schema = schema
        self._allowed = allowed

    def mend(self, value: Any) -> Repaired:
        result = Repaired(value)
        if not self._valid(value):
            result = self._walked(value, self._scalar)
            if not self._valid(result.value):
                result = self._unwrapped(value) or result
        # Only a document that is valid without them gets defaults. So none can stand in for a
        # required field, however the schema requires it.
        if Repair.DEFAULTS in self._allowed and self._valid(result.value):
            filled = self._walked(result.value, self._defaults)
            if self._valid(filled.value):
                return Repaired(filled.value, result.repairs + filled.repairs)
        return result

    def _valid(self, value: Any) -> bool:
        return schema_violation(self._schema, value) is None

    def _unwrapped(self, value: Any) -> Repaired | None:
        if Repair.WRAPPER not in self._allowed or not isinstance(value, dict) or len(value) != 1:
            return None
        [(key, inner)] = value.items()
        fields = {
            name
            for part in self._parts([self._schema])
            for name in (*part.get("properties", ()), *part.get("required", ()))
        }
        fits = isinstance(inner, list) or (isinstance(inner, dict) and fields & inner.keys())
        if key in fields or _NOT_AN_ANSWER.search(key) or not fits:
            return None
        mended = Repaired(inner) if self._valid(inner) else self._walked(inner, self._scalar)
        if not self._valid(mended.value):
            return None
        applied = AppliedRepair(Repair.WRAPPER, "$", f"took the document out of {shown(key)}")
        return Repaired(mended.value, (applied, *mended.repairs))

    def _walked(
        self, document: Any, step: Callable[[Any, list[Schema], str], Repaired]
    ) -> Repaired:
        repairs: list[AppliedRepair] = []

        def walk(value: Any, schemas: list[Any], path: str) -> Any:
            if not (parts := self._parts(schemas)):
                return value
            if isinstance(value, dict):
                value = {k: walk(v, _of_field(parts, k), _below(path, k)) for k, v in value.items()}
            elif isinstance(value, list):
                value = [walk(v, _of_item(parts, i), f"{path}[{i}]") for i, v in enumerate(value)]
            mended = step(value, parts, path)
            repairs.extend(mended.repairs)
            return mended.value

        return Repaired(walk(document, [self._schema], "$"), tuple(repairs))

    def _parts(self, schemas: list[Any]) -> list[Schema]:
        """The schemas that certainly apply to a value that is not null."""
        parts: list[Schema] = []
        pending = list(schemas)
        while pending:
            part = pending.pop(0)
            if not isinstance(part, dict) or any(part is known for known in parts):
                continue
            parts.append(part)
            pending += [ref_target(part, self._schema), *part.get("allOf", ())]
            for keyword in ("anyOf", "oneOf"):
                branches = [each for each in part.get(keyword, ()) if not _is_null(each)]
                pending += branches if len(branches) == 1 else []
        return parts

    def _scalar(self, value: Any, parts: list[Schema], path: str) -> Repaired:
        if isinstance(value, str):
            for kind, mended in _readings(value, parts):
                if kind in self._allowed:
                    applied = AppliedRepair(kind, path, f"{shown(value)} to {shown(mended)}")
                    return Repaired(mended, (applied,))
        return Repaired(value)

    def _defaults(self, value: Any, parts: list[Schema], path: str) -> Repaired:
        if not isinstance(value, dict):
            return Repaired(value)
        added = {}
        for name in (name for part in parts for name in part.get("properties", ())):
            offers = [p["default"] for p in self._parts(_of_field(parts, name)) if "default" in p]
            if offers and name not in value:
                added[name] = copy.deepcopy(offers[0])
        applied = (
            AppliedRepair(Repair.DEFAULTS, _below(path, name), f"added {shown(default)}")
            for name, default in added.items()
        )
        return Repaired(value | added, tuple(applied))


def _readings(text: str, parts: list[Schema]) -> Iterator[tuple[Repair, Any]]:
    """What a string that the schema refuses may have been meant as."""
    for part in parts:
        choices = part.get("enum", [part["const"]] if "const" in part else [])
        if text in choices:
            continue
        declared = part.get("type", [])
        types = {declared} if isinstance(declared, str) else set(declared)
        if (number := _number(text)) is not None:
            fits = "number" in types or ("integer" in types and number == int(number))
            if (fits and "string" not in types) or number in choices:
                yield Repair.NUMERIC_STRINGS, number
        words = [choice for choice in choices if isinstance(choice, str)]
        if len(same := {word for word in words if word.lower() == text.lower()}) == 1:
            yield Repair.ENUM_CASE, same.pop()
        elif not same and (near := nearest_choice(text, words)) is not None:
            yield Repair.ENUM_SPELLING, near


def _number(text: str) -> int | float | None:
    if not _NUMBER.fullmatch(text := text.strip()):
        return None
    number: int | float = json.loads(text)
    return number if Decimal(repr(number)) == Decimal(text) else None


def _is_null(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") in ("null", ["null"])


def _of_field(parts: list[Schema], name: str) -> list[Any]:
    return [
        part.get("properties", {}).get(
            name, None if "patternProperties" in part else part.get("additionalProperties")
        )
        for part in parts
    ]


def _of_item(parts: list[Schema], index: int) -> list[Any]:
    found = []
    for part in parts:
        first, rest = part.get("prefixItems", []), part.get("items")
        if isinstance(rest, list):  # the older drafts' way to write prefixItems
            first, rest = rest, part.get("additionalItems")
        found.append(first[index] if index < len(first) else rest)
    return found


def _below(path: str, name: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)
    return f"{path}.{name}" if plain else f"{path}[{json.dumps(name, ensure_ascii=False)}]"
