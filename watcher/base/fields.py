"""The base of all settings models, and the value types that they share."""

import glob
import os
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from watcher.base.templates import as_text, unprotect
from watcher.base.time import parse_duration, parse_size

Location = tuple[str | int, ...]
Found = Iterator[tuple[Location, str]]
"""Mistakes in settings, each with its place."""


class Mistakes(ValueError):
    """What a validator found wrong, each at its own place below the model."""

    def __init__(self, found: Iterable[tuple[Location, str]]) -> None:
        self.found = list(found)
        super().__init__("; ".join(message for _, message in self.found))


def refuse(found: Iterable[tuple[Location, str]]) -> None:
    """Raise Mistakes if there are any."""
    if mistakes := list(found):
        raise Mistakes(mistakes)


def suggest(word: str, known: Iterable[str]) -> str:
    """What to write instead of an unknown word."""
    choices = sorted(known)
    by_case = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), by_case, n=1):
        return f"did you mean {by_case[close[0]]!r}?"
    if not choices:
        return "none is defined"
    return "use one of: " + ", ".join(choices[:30]) + (", …" if len(choices) > 30 else "")


class Settings(BaseModel):
    """Frozen, with unknown keys refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, serialize_by_alias=True
    )

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self  # or each probe would get a copy of every default

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _tag_unknown_keys(cls, data: Any) -> Any:
        # The error for an extra key carries its value but not its model, so the suggestion rides
        # in the value. Raising here instead would hide the errors in the other keys.
        if isinstance(data, dict) and not data.keys() <= (known := _keys_of(cls)):
            return {
                key: value if key in known else Suggestion(suggest(str(key), known))
                for key, value in data.items()
            }
        return data


_EMPTY: dict[type, object] = {dict: {}, list: []}


def compact(value: object) -> None:
    """Have settings share what thousands of them hold alike: empty values and sets of keys."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            compact(each)
    elif isinstance(value, Settings):
        given = _set_of(frozenset(value.model_fields_set))
        object.__setattr__(value, "__pydantic_fields_set__", given)
        for name, each in vars(value).items():
            if type(each) in _EMPTY and not each:
                vars(value)[name] = _EMPTY[type(each)]
            elif name in given:
                compact(each)


@lru_cache(maxsize=1024)
def _set_of(names: frozenset[str]) -> set[str]:
    return set(names)


@cache
def _keys_of(model: type[Settings]) -> frozenset[str]:
    return frozenset(model.known_keys())


class Suggestion(str):
    """Stands in for the value of an unknown key."""


def _text(value: object) -> object:
    if isinstance(value, float):
        return str(value)  # a number from the config prints as it was written
    return as_text(value) if isinstance(value, int) else value


def resolve_path(path: str, folder: Path) -> Path:
    # Path.expanduser raises for an unknown user; left as it is, the file is simply not found.
    return folder / (path if "\0" in path else os.path.expanduser(path))  # noqa: PTH111


def _path(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, str):
        return value
    folder: Path = (info.context or {}).get("folder", Path())
    return resolve_path(value, folder)


def glob_like(example: str) -> BeforeValidator:
    """Reads a glob, of which the config's folder is no part, whatever its name holds."""

    def resolve(value: object, info: ValidationInfo) -> str:
        if not isinstance(value, str) or not value.strip() or "\0" in value:
            raise ValueError(f"must be a path or a glob; write it like {example}")
        folder = (info.context or {}).get("folder", Path())
        return str(resolve_path(value, Path(glob.escape(str(folder)))))

    return BeforeValidator(resolve)


def passable(word: str) -> str:
    if "\0" in word:
        raise ValueError("holds a NUL character, which no program can be given; remove it")
    return word


def words_like(example: str) -> BeforeValidator:
    """Refuses a line where a list of words belongs."""

    def check(value: object) -> object:
        if isinstance(value, str):
            raise ValueError(f"no shell splits it; write a list of words, like {example}")
        return value

    return BeforeValidator(check)


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


T = TypeVar("T")


def _scalar(description: str) -> WithJsonSchema:
    return WithJsonSchema({"type": ["string", "number"], "description": description})


_A_DURATION = _scalar("a duration: 500ms, 90s, 1h30m, 7d, or seconds")
Duration = Annotated[float, BeforeValidator(parse_duration), _A_DURATION]
PositiveDuration = Annotated[float, Field(gt=0), BeforeValidator(parse_duration), _A_DURATION]
Size = Annotated[int, Field(gt=0), BeforeValidator(parse_size), _scalar("a size: 500kB, 10MB")]
Text = Annotated[
    str, BeforeValidator(_text), WithJsonSchema({"type": ["string", "number", "boolean"]})
]
Verbatim = Annotated[Text, AfterValidator(unprotect)]
"""Text in which `{{ name }}` means nothing."""
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
ConfigPath = Annotated[Path, BeforeValidator(_path)]
"""Relative paths start at the file that names them."""


class _OneOrList:
    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        listed = handler(schema)
        return {"anyOf": [listed, listed["items"]]}


OneOrMore = Annotated[list[T], BeforeValidator(_listed), _OneOrList()]
"""A single value may stand for a list of one."""
