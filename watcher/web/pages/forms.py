"""Reading what a form sent, by the same rules as the API."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request

from watcher.web.incidents_api import body_of

_MOST_BYTES = 500_000
_MOST_FIELDS = 20


async def fields_of(request: Request) -> dict[str, str]:
    """The fields of a form, without those that were left empty."""
    text = (await body_of(request, _MOST_BYTES)).decode(errors="replace")
    try:
        pairs = parse_qsl(text, max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise HTTPException(400, f"no form here has more than {_MOST_FIELDS} fields") from None
    return {name: value.replace("\r\n", "\n") for name, value in pairs if value.strip()}


@dataclass(frozen=True)
class Refused:
    """A form that comes back with what was typed into it."""

    form: str
    problem: str
    typed: Mapping[str, str]
