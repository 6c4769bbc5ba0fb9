"""Forms, read by the same rules as the API, and the one for silences that several pages have."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request

from watcher.monitoring.muting import Silence
from watcher.store import silences
from watcher.web.api import backend_of, number
from watcher.web.incidents_api import body_of, silence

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


async def silences_of(request: Request, probe: str | None) -> list[Silence]:
    """A probe's silences, from the store: the daemon's copy may lack one just entered."""
    active = await backend_of(request).store.read(lambda c: silences.active(c, time.time()))
    return [each for each in active if probe and fnmatchcase(probe, each.probe)]


async def start_silence(request: Request, probe: str | None) -> Refused | None:
    typed = await fields_of(request)
    try:
        await silence(backend_of(request), typed | {"probe": probe})
    except HTTPException as error:
        return Refused("silence", error.detail, typed)
    return None


async def end_silence(request: Request) -> None:
    """It is no error if the silence has ended meanwhile."""
    wanted = number((await fields_of(request)).get("silence", ""), "silence")
    await backend_of(request).store.write(lambda c: silences.end(c, wanted, time.time()))
