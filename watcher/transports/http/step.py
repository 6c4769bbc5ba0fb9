"""The keys of a step with `url`."""

import re
from contextlib import suppress
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue

from watcher.base.fields import OneOrMore, Settings, Text
from watcher.base.urls import check_url, is_absolute
from watcher.checks.selectors import JsonPath
from watcher.settings.locations import LocationName
from watcher.settings.step import BaseStep

_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "PROPFIND", "QUERY")
MOST_ADDRESSES = 64
DNS = "dns"


def check_header_value(value: str) -> str:
    # A key pasted or read with its line ending is still the key.
    value = value.strip()
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
        raise ValueError("a header cannot hold a line break or a control character; remove it")
    return value


def _token(value: str) -> str:
    if not re.fullmatch(_TOKEN, value):
        raise ValueError(f"{value!r} is not a valid name in HTTP; remove spaces and punctuation")
    return value


def _step_url(url: str) -> str:
    return check_url(url) if is_absolute(url.strip()) else url.strip()


def _addresses(value: object) -> object:
    if value is None or str(value).lower() == DNS:
        return value and DNS
    listed = value.replace(",", " ").split() if isinstance(value, str) else value
    if not isinstance(listed, list) or not 0 < len(listed) <= MOST_ADDRESSES:
        raise ValueError(f"must be dns, or up to {MOST_ADDRESSES} like [10.0.0.1, 10.0.0.2:8080]")
    return list(dict.fromkeys(map(_address, listed)))


def _address(value: object) -> str:
    text = str(value).strip().lower()
    text = f"[{text}]" if text.count(":") > 1 and "[" not in text else text
    with suppress(ValueError):
        well_formed = re.fullmatch(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?", text, re.ASCII)
        if isinstance(value, str) and well_formed and urlsplit(f"//{text}").port != 0:
            return text
    raise ValueError(f"{value!r} is not an address; write it like 10.0.0.1 or 10.0.0.1:8080")


def _stream(value: object) -> object:
    if value is True:
        raise ValueError("known formats are joined without it; give a path such as $.delta")
    return value


HeaderMap = dict[
    Annotated[str, AfterValidator(_token)], Annotated[Text, AfterValidator(check_header_value)]
]
Parameters = dict[str, OneOrMore[Text]]
StepUrl = Annotated[Text, AfterValidator(_step_url)]


class Upload(Settings):
    """One file of a multipart form."""

    name: Text = Field(description="The file's name, such as notes.txt.")
    content: Text
    type: Annotated[Text, AfterValidator(check_header_value)] | None = Field(
        None, description="Its content type. Default: by the ending of its name."
    )


class WebStep(BaseStep):
    """What a request and a browser's visit both have."""

    headers: HeaderMap = Field(default_factory=dict)
    query: Parameters = Field(default_factory=dict)


class HttpStep(WebStep):
    url: StepUrl | None = None
    method: Annotated[str, AfterValidator(_token), AfterValidator(str.upper)] = "GET"
    json_: JsonValue = Field(None, alias="json")
    form: Parameters | None = None
    body: Text | None = None
    files: dict[str, Upload] | None = Field(
        None, min_length=1, description="By form field. They are sent together with `form`."
    )
    addresses: Annotated[Literal["dns"] | list[str] | None, BeforeValidator(_addresses)] = Field(
        None, description="Read each server behind the URL's name: `dns`, or a list of them."
    )
    from_: OneOrMore[LocationName] | None = Field(
        None,
        alias="from",
        min_length=1,
        max_length=MOST_ADDRESSES,
        description="Read from each of these `locations`.",
    )
    stream: Annotated[JsonPath | Literal[False] | None, BeforeValidator(_stream)] = Field(
        None, description="Where each event of a streamed reply has its text; false for raw events."
    )

    @property
    def locations(self) -> list[str]:
        return list(dict.fromkeys(self.from_ or ()))

    @property
    def has_json(self) -> bool:
        """`json: null` is a body too."""
        return "json_" in self.model_fields_set
