"""Reading what people and programs enter, for the API and for the pages' forms."""

import time
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from watcher.base.fields import Settings
from watcher.config.problems import explain
from watcher.model.evidence import parse_json
from watcher.web.backend import Backend

MAX_BODY = 10_000_000
MAX_FORM = 500_000

S = TypeVar("S", bound=Settings)


async def body_of(request: Request, most: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise HTTPException(413, f"the body is larger than the limit of {most / 1e6:g} MB")
    return bytes(body)


async def json_object(request: Request) -> dict[str, Any]:
    if not isinstance(found := parse_json(await body_of(request, MAX_BODY)), dict):
        raise HTTPException(400, "the body must be a JSON object")
    return found


def valid_entry(backend: Backend, model: type[S], fields: Mapping[str, Any]) -> S:
    """An entry without secrets, or a 400 that says what is wrong with it."""
    try:
        cleaned = backend.config.redactor.data(dict(fields))
        return model.model_validate(cleaned, context={"now": time.time()})
    except ValidationError as error:
        told = (": ".join([*map(str, place), message]) for place, message in explain(error))
        raise HTTPException(400, "; ".join(told)) from None
