"""The config's JSON Schema, for editors. `watcher validate` checks more than a schema can."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from watcher.config.loaded import Shared
from watcher.kinds.table import KINDS
from watcher.settings.key_order import in_order
from watcher.settings.probe import Defaults
from watcher.transports.settings import Step, Target

_REPLACED_AT_LOAD = {"type": "string", "pattern": r"\$\{|\{\{"}
_MATRIX = {
    "description": "One probe for each combination; {{ name }} is replaced in any string.",
    "type": "object",
    "additionalProperties": {"type": "array", "minItems": 1},
}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        """An editor offers keys in this order, so `url` comes before `expect`."""
        found = super().model_schema(schema)
        for joined in (each for each in (Step, Target) if issubclass(schema["cls"], each)):
            first = dict.fromkeys(in_order(joined, joined.known_keys()))
            found["properties"] = first | found["properties"]
        return found


def json_schema() -> dict[str, Any]:
    probes = (kind.settings for kind in KINDS.values())
    models: list[type[BaseModel]] = [Shared, Defaults, Target, *probes]
    references, whole = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_Generator
    )
    definitions = whole["$defs"]
    top = definitions.pop("Shared")["properties"]
    for definition in definitions.values():
        for name, field in definition.get("properties", {}).items():
            if name != "kind" and _is_not_free_text(field):
                notes = {key: field.pop(key) for key in ("description", "default") if key in field}
                definition["properties"][name] = {"anyOf": [field, _REPLACED_AT_LOAD], **notes}
    for kind in KINDS.values():
        definitions[kind.settings.__name__]["properties"]["matrix"] = _MATRIX
    by_kind = [
        {
            "if": {"properties": {"kind": {"const": name}}, "required": ["kind"]},
            "then": references[kind.settings, "validation"],
        }
        for name, kind in KINDS.items()
    ]
    probe = {
        "type": "object",
        "required": ["name", "kind"],
        "properties": {"kind": {"enum": list(KINDS)}},
        "allOf": by_kind,
    }
    top["retention"] = {"anyOf": [top["retention"], {"type": ["string", "number"]}]}
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        "title": "watcher config",
        "type": "object",
        "properties": {
            "defaults": references[Defaults, "validation"],
            "targets": {"type": "object", "additionalProperties": references[Target, "validation"]},
            "probes": {"type": "array", "items": probe},
            **top,
        },
        "patternProperties": {"^x-": {}},
        "additionalProperties": False,
        "$defs": definitions,
    }


def _is_not_free_text(field: dict[str, Any]) -> bool:
    chosen = "enum" in field or field.get("$ref", "").endswith("Severity")
    return chosen or field.get("type") in ("integer", "boolean")
