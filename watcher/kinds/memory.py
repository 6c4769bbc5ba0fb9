"""Memory: what a kind hands from one run of a probe to the next, in the probe's row."""

from typing import Any, Self, cast

from pydantic import JsonValue, ValidationError

from watcher.model.codec import adapter


class Memory:
    """The base of a kind's memory, which is a dataclass. A field added later needs a default."""

    @classmethod
    def load(cls, stored: JsonValue) -> Self | None:
        """None before the first run, and for what another kind left under the probe's name."""
        shape: type = cls
        try:
            return cast(Self, adapter(shape).validate_python(stored))
        except ValidationError:
            return None

    def dump(self, *, exclude_defaults: bool = False) -> Any:
        shape: type = type(self)
        return adapter(shape).dump_python(self, mode="json", exclude_defaults=exclude_defaults)
