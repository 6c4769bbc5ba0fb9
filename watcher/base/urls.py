"""URLs in settings: checking them, and their origins."""

import re
from functools import lru_cache
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from watcher.base.templates import names_in, render

URLS_REMEMBERED = 16_384
"""Parsing a URL afresh for each run would be a tenth of its cost."""
Origin = tuple[str, str | None, int]


@lru_cache(maxsize=URLS_REMEMBERED)
def check_url(url: str) -> str:
    """An absolute http(s) URL. The message never repeats it, since it may hold a password."""
    url = url.strip()
    try:
        parts = urlsplit(render(url, dict.fromkeys(names_in(url), "1")))
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"[\x00-\x1f]", url) or " " in parts.netloc:
        raise ValueError("not an http or https URL; write it like https://host/path")
    return url


def is_absolute(url: str) -> bool:
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", url))


@lru_cache(maxsize=URLS_REMEMBERED)
def origin(url: str) -> Origin:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def server_of(url: str) -> str | None:
    """The host and port as they are written, even in a URL that is not valid."""
    found = re.match(r"[^/]*//(?:[^/?#]*@)?([^/?#]+)", url)
    return found[1].lower() if found else None


Url = Annotated[str, AfterValidator(check_url)]
