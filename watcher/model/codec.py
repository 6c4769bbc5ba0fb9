"""Evidence as the JSON that is stored, and back."""

from functools import cache

from pydantic import TypeAdapter

from watcher.model.evidence import Evidence


@cache
def _adapter(shape: type) -> TypeAdapter[Evidence]:
    return TypeAdapter(shape)


def dump_evidence(evidence: Evidence) -> bytes:
    shape: type = type(evidence)
    return _adapter(shape).dump_json(evidence)


def read_evidence(stored: bytes, shape: type = Evidence) -> Evidence:
    """By default, only the part that all kinds have."""
    return _adapter(shape).validate_json(stored)
