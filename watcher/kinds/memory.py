"""Memory: what a kind hands from one run of a probe to the next, in the probe's row."""

from functools import cache
from typing import Any, Self

from pydantic import JsonValue, TypeAdapter, ValidationError


class Memory:
    """The base of a kind's memory, which is a dataclass. A field added later needs a default."""

    @classmethod
    def load(cls, stored: JsonValue) -> Self | None:
        """None before the first run, and for what another kind left under the probe's name."""
        shape: type = cls
        try:
            loaded: Self = _adapter(shape).validate_python(stored)
        except ValidationError:
            return None
        return loaded

    def dump(self, *, exclude_defaults: bool = False) -> JsonValue:
        shape: type = type(self)
        stored: JsonValue = _adapter(shape).dump_python(
            self, mode="json", exclude_defaults=exclude_defaults
        )
        return stored


@cache
def _adapter(shape: type) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
