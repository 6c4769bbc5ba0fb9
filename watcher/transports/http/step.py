"""The keys of a step with `url`."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, JsonValue

from watcher.base.fields import OneOrMore, Text
from watcher.base.urls import check_url, is_absolute
from watcher.settings.step import BaseStep

_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "PROPFIND", "QUERY")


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


HeaderMap = dict[
    Annotated[str, AfterValidator(_token)], Annotated[Text, AfterValidator(check_header_value)]
]
Parameters = dict[str, OneOrMore[Text]]
StepUrl = Annotated[Text, AfterValidator(_step_url)]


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

    @property
    def has_json(self) -> bool:
        """`json: null` is a body too."""
        return "json_" in self.model_fields_set
