"""Evidence as the JSON that is stored, and back."""

from functools import cache
from typing import Any, cast

from pydantic import TypeAdapter

from watcher.model.evidence import Evidence


@cache
def adapter(shape: type) -> TypeAdapter[Any]:
    """It is made at its first use, and once, since that is slow."""
    return TypeAdapter(shape)


def dump_evidence(evidence: Evidence) -> bytes:
    shape: type = type(evidence)
    return adapter(shape).dump_json(evidence)


def read_evidence(stored: bytes, shape: type = Evidence) -> Evidence:
    """By default, only the part that all kinds have."""
    return cast(Evidence, adapter(shape).validate_json(stored))
