"""What building a request is like for every API: options, JSON and forms."""

import json
from collections.abc import Iterator, Mapping, Sequence

import httpx

from watcher.base.text import storable
from watcher.kinds.generation.dialects.dialect import Attachment, Call, Prompt

OPENAI_URL = "https://api.openai.com/v1"
_OWN_SETTINGS = ("model", "prompt", "stream")


def bearer(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"}


def with_options(own: Mapping[str, object], options: Mapping[str, object]) -> dict[str, object]:
    """`own` is what the probe's other settings say; a None in it is left out."""
    body = {key: value for key, value in own.items() if value is not None}
    for key in options:
        if key in body or key in _OWN_SETTINGS:
            own_keys = "`model`, `prompt`, `system`, `input_media`, `tools` and `stream`"
            raise ValueError(f"`options` may not set `{key}`; use the probe's own {own_keys}")
    return body | dict(options)


def json_call(path: str, body: Mapping[str, object], *headers: tuple[str, str]) -> Call:
    try:
        text = json.dumps(body, separators=(",", ":"), allow_nan=False)
    except ValueError:
        raise ValueError("`options` holds NaN or infinity; use a finite number") from None
    return Call(path, (("content-type", "application/json"), *headers), text.encode())


def form_call(
    path: str, fields: Mapping[str, object], file_field: str, files: Sequence[Attachment]
) -> Call:
    """A POST of multipart/form-data."""
    parts: list[tuple[str, tuple[str | None, bytes, str | None]]] = [
        (name, (None, text.encode(errors="replace"), None))
        for key, value in fields.items()
        for name, text in _flattened(key, value)
    ]
    parts += [(file_field, (storable(each.name), each.data, each.mime_type)) for each in files]
    form = httpx.Request("POST", "/", files=parts)
    return Call(path, (("content-type", form.headers["content-type"]),), form.read())


def _flattened(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _flattened(f"{name}[{key}]", each)
    elif isinstance(value, list):
        for each in value:
            yield from _flattened(f"{name}[]", each)
    elif value is not None:
        yield name, value if isinstance(value, str) else json.dumps(value)


def refuse_system(prompt: Prompt) -> None:
    if prompt.system:
        raise ValueError("this API takes no `system`; put those words in `prompt`")
