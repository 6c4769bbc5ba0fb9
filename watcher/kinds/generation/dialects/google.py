"""What Gemini's two APIs share: the address, the key, and where options go."""

import re
from collections.abc import Collection, Mapping
from urllib.parse import quote

BASE_URL = "https://generativelanguage.googleapis.com/v1beta"


def credentials(key: str) -> dict[str, str]:
    return {"x-goog-api-key": key}


def model_path(model: str, method: str) -> str:
    collection, _, name = model.partition("/")
    if collection not in ("models", "tunedModels") or not name:
        collection, name = "models", model
    return f"/{collection}/{quote(name, safe='')}:{method}"


def nest_options(
    options: Mapping[str, object], under: str, on_top: Collection[str]
) -> dict[str, object]:
    """The options, with all but those `on_top` moved into one section. Either spelling works."""
    top: dict[str, object] = {}
    inner: list[tuple[str, object]] = []
    for key, value in options.items():
        if _camel(key) in (*on_top, "model", "prompt", "stream"):
            top[_camel(key)] = value
        elif _camel(key) != under:
            inner.append((key, value))
        elif isinstance(value, dict):
            inner += value.items()
        else:
            raise ValueError(f"`{key}` in `options` must be a mapping")
    section: dict[str, object] = {}
    for key, value in inner:
        if _camel(key) in section:
            raise ValueError(f"`options` sets `{key}` twice; keep one")
        section[_camel(key)] = value
    return top | ({under: section} if section else {})


def _camel(key: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), key)
