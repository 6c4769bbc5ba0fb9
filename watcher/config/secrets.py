"""Finding the secrets in a config by the names of their keys, even where it is not valid."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote

from watcher.base.redaction import is_credential_field, says_secret, secrets_in_header
from watcher.base.templates import names_in, unprotect

_ABOUT_REPLIES = ("expect", "capture", "present", "absent", "when", "paginate", "labels")
_SECRET_AS_A_WHOLE = ("notify", "deadman")
_IN_A_URL = ("key", "sig", "signature", "auth")


def written_in(value: Any, key: str = "") -> Iterator[str]:
    if key in _SECRET_AS_A_WHOLE and isinstance(value, str | dict):
        url = value.get("url") if isinstance(value, dict) else value
        yield from [url, *_in_url(url)] if isinstance(url, str) and _is_literal(url) else []
    elif isinstance(value, dict):
        for name, item in value.items():
            if key == "headers" and _is_literal(item):
                yield from secrets_in_header(name, unprotect(str(item)))
            elif key == "env" and says_secret(name) and _is_literal(item):
                yield unprotect(str(item))
            elif key == "query" and name.lower() in _IN_A_URL and _is_literal(item):
                yield str(item)
            elif name not in _ABOUT_REPLIES:
                yield from written_in(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from written_in(item, key)
    elif key.endswith(("url", "proxy", "page")) and isinstance(value, str):
        yield from _in_url(value)
    elif (key == "bearer" or is_credential_field(key)) and _is_literal(value):
        yield unprotect(str(value))


def _is_literal(value: Any) -> bool:
    is_scalar = isinstance(value, str | int | float) and not isinstance(value, bool)
    return is_scalar and not any(names_in(value)) and not str(value).startswith("${")


def _in_url(url: str) -> Iterator[str]:
    if user := re.match(r"[^/]*//([^/:]*)(?::([^/]*))?@", url):
        yield unquote(user[2] or user[1])
    for name, value in parse_qsl(url.partition("?")[2]):
        if (is_credential_field(name) or name.lower() in _IN_A_URL) and _is_literal(value):
            yield value
