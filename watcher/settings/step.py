"""A step: one request, what is expected of its reply, and what is captured from it."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from watcher.base.fields import Location, OneOrMore, Settings, Text, Verbatim, refuse
from watcher.base.templates import NAME, interned, names_in, render
from watcher.checks.captures import Capture
from watcher.checks.expect import Expect
from watcher.settings.actions import Action

_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_KEYS_OF = {
    "url": {"method", "headers", "query", "json_", "form", "body", "read_only", "paginate"},
    "page": {"headers", "query", "actions"},
    "tool": {"arguments", "read_only", "paginate"},
}
RESERVED_NAMES = ("marker", "revision")
URLS_REMEMBERED = 16_384
"""Parsing a URL afresh for each run would be a tenth of its cost."""
SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "PROPFIND", "QUERY")
CHANGING_METHODS = ("PUT", "PATCH", "DELETE")
"""They change whatever is at their URL. A POST may be anything, even a search."""


def check_header_value(value: str) -> str:
    # A key pasted or read with its line ending is still the key.
    value = value.strip()
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
        raise ValueError("a header cannot hold a line break or a control character; remove it")
    return value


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


def _token(value: str) -> str:
    if not re.fullmatch(_TOKEN, value):
        raise ValueError(f"{value!r} is not a valid name in HTTP; remove spaces and punctuation")
    return value


def _capture_name(name: str) -> str:
    if name in RESERVED_NAMES or not re.fullmatch(NAME, name):
        raise ValueError(f"{name!r} cannot name a capture; use another word, such as id")
    return name


def _step_url(url: str) -> str:
    return check_url(url) if is_absolute(url.strip()) else url.strip()


def _switch(value: object) -> object:
    if isinstance(value, dict):
        raise ValueError("a step takes only `auth: false`; put credentials in a `target`")
    return value


Url = Annotated[str, AfterValidator(check_url)]
HeaderMap = dict[
    Annotated[str, AfterValidator(_token)], Annotated[Text, AfterValidator(check_header_value)]
]
Parameters = dict[str, OneOrMore[Text]]


class Paginate(Settings):
    """Reads every page of a listing."""

    next: Capture = Field(description="Where a page names the next one.")
    param: str | None = Field(None, description="Send `next` as this query parameter: a cursor.")
    max_pages: int = Field(20, ge=1, le=1000)


class Step(Settings):
    """An HTTP request, a browser's visit, or a call of an MCP tool."""

    target: str | None = None
    url: Annotated[Text, AfterValidator(_step_url)] | None = None
    method: Annotated[str, AfterValidator(_token), AfterValidator(str.upper)] = "GET"
    headers: HeaderMap = Field(default_factory=dict)
    query: Parameters = Field(default_factory=dict)
    json_: JsonValue = Field(None, alias="json")
    form: Parameters | None = None
    body: Text | None = None
    page: Annotated[Text, AfterValidator(_step_url)] | None = None
    actions: list[Action] = Field(default_factory=list)
    tool: Verbatim | None = Field(None, min_length=1)
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    read_only: bool = Field(False, description="The tool, or the POST, changes nothing.")
    auth: Annotated[bool, BeforeValidator(_switch)] = Field(
        True, description="With false, it has none of the target's credentials or cookies."
    )
    expect: Expect = Expect()
    capture: dict[Annotated[str, AfterValidator(_capture_name)], Capture] = Field(
        default_factory=dict
    )
    paginate: Paginate | None = None

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        refuse(self._form_mistakes())
        refuse(self._body_mistakes())
        return self

    def _form_mistakes(self) -> Iterator[tuple[Location, str]]:
        forms = [form for form in _KEYS_OF if getattr(self, form) is not None]
        if not forms:
            yield ("url",), f"is missing; add it, or {' or '.join(list(_KEYS_OF)[1:])}"
        elif len(forms) > 1:
            yield (forms[1],), f"a step is one thing; keep one of {' and '.join(forms)}"
        else:
            foreign = set().union(*_KEYS_OF.values()) - _KEYS_OF[forms[0]]
            for key in sorted(self.model_fields_set & foreign):
                yield (key.rstrip("_"),), f"does not apply to a step with `{forms[0]}`; remove it"

    def _body_mistakes(self) -> Iterator[tuple[Location, str]]:
        given = [key for key in ("form", "body") if getattr(self, key) is not None]
        given += ["json"] * self.has_json
        if self.tool and self.paginate and not self.paginate.param:
            yield ("paginate",), "a tool's cursor goes in one of its arguments; name it in `param`"
        if self.expect.is_error is not None and not self.tool:
            yield ("expect", "is_error"), "is for a step with `tool`; use `status`"
        if self.read_only and self.method in CHANGING_METHODS:
            yield ("read_only",), f"a {self.method} is never a read; remove it"
        if len(given) > 1:
            yield (given[0],), f"a request has one body; keep one of {' and '.join(given)}"
        if given and "method" not in self.model_fields_set:
            yield (given[0],), "a request with a body needs its method; add `method: POST`"

    @property
    def has_json(self) -> bool:
        return "json_" in self.model_fields_set

    @property
    def is_safe(self) -> bool:
        if self.tool or self.read_only:
            return self.read_only
        return self.method in SAFE_METHODS and all(action.wait_for for action in self.actions)

    @property
    def location(self) -> str | None:
        return self.url if self.page is None else self.page

    @property
    def path(self) -> str:
        """Its URL as written, less any query."""
        return (self.location or "").partition("?")[0]

    @cached_property
    def url_names(self) -> frozenset[str]:
        """The names in its path and its query."""
        return interned(frozenset(names_in([self.location, self.query])))

    @cached_property
    def addresses(self) -> frozenset[str]:
        """The names that say which object the request is about."""
        actions = [action.model_dump() for action in self.actions]
        parts = [
            self.location,
            self.query,
            self.json_,
            self.form,
            self.body,
            actions,
            self.arguments,
        ]
        return interned(frozenset(names_in(parts)))

    @cached_property
    def needs(self) -> frozenset[str]:
        """The names without which the request cannot be built."""
        return interned(self.addresses | set(names_in(list(self.headers.values()))))

    def names(self) -> set[str]:
        """Every name that the step uses."""
        sources = [*self.capture.values(), *([self.paginate.next] if self.paginate else [])]
        return self.expect.names().union(self.needs, *(source.names() for source in sources))

    @cached_property
    def uses(self) -> frozenset[str]:
        """`names`, worked out once."""
        return interned(frozenset(self.names()))

    @property
    def requests(self) -> int:
        return self.paginate.max_pages if self.paginate else 1
