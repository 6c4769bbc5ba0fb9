"""The REST routes of one collection."""

import math
import re
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from watcher.demo.bodies import problems_in, read_body
from watcher.demo.cache import CacheRead
from watcher.demo.store import Article, ArticleStore, Full, Listing, NotFound, Status

Endpoint = Callable[[Request], Awaitable[Response]]
Title = Annotated[str, Field(min_length=1, max_length=500)]


class Creation(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: Title
    body: str = ""
    status: Status | None = None


class _Change(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: Title | None = None
    body: str | None = None
    status: Status | None = None


class _Query(BaseModel):
    page: int = Field(default=Listing.page, ge=1)
    per_page: int = Field(default=Listing.per_page, ge=1, le=1000)
    search: str = ""


class Collection:
    def __init__(self, store: ArticleStore) -> None:
        self._store = store

    def routes(self, path: str) -> list[Route]:
        return [
            self._route(path, GET=self._list, POST=self._create),
            self._route(path + "/{id}", GET=self._read, PATCH=self._update, DELETE=self._delete),
        ]

    def _route(self, path: str, **endpoints: Endpoint) -> Route:
        async def dispatch(request: Request) -> Response:
            method = "GET" if request.method == "HEAD" else request.method
            try:
                return await endpoints[method](request)
            except NotFound as error:
                raise HTTPException(404, str(error)) from None
            except Full as error:
                raise HTTPException(409, str(error)) from None
            except ValidationError as error:
                status = 400 if error.errors()[0]["type"] == "json_invalid" else 422
                raise HTTPException(status, problems_in(error)) from None

        return Route(path, dispatch, methods=list(endpoints))

    async def _list(self, request: Request) -> Response:
        query = _Query.model_validate(dict(request.query_params))
        read = self._store.page(Listing(query.page, query.per_page, query.search), str(request.url))
        following = request.url.include_query_params(page=query.page + 1)
        content = {
            "items": [asdict(article) for article in read.value.items],
            "next": str(following) if read.value.has_next else None,
        }
        return JSONResponse(content, headers=self._cache_headers(read))

    async def _create(self, request: Request) -> Response:
        new = await self._creation_in(request)
        return self._created(request, self._store.create(new.title, new.body, new.status))

    async def _creation_in(self, request: Request) -> Creation:
        return Creation.model_validate_json(await read_body(request))

    def _created(self, request: Request, article: Article) -> Response:
        return JSONResponse(asdict(article), 201, {"Location": f"{request.url.path}/{article.id}"})

    async def _read(self, request: Request) -> Response:
        if "primary" in request.query_params:
            return JSONResponse(asdict(self._store.find(id_in(request))))
        read = self._store.read(id_in(request), str(request.url))
        return JSONResponse(asdict(read.value), headers=self._cache_headers(read))

    async def _update(self, request: Request) -> Response:
        change = _Change.model_validate_json(await read_body(request))
        article = self._store.update(id_in(request), **change.model_dump(exclude_none=True))
        return JSONResponse(asdict(article))

    async def _delete(self, request: Request) -> Response:
        id = id_in(request)
        self._store.delete(id)
        if "bare-delete" in self._store.faults:
            return JSONResponse({})
        return JSONResponse({"deleted": True, "id": id})

    def _cache_headers(self, read: CacheRead[object]) -> dict[str, str]:
        if not self._store.ttl:
            return {"Cache-Control": "no-store"}
        # HTTP allows only whole seconds in these headers.
        return {
            "X-Cache": "HIT" if read.hit else "MISS",
            "Age": str(int(read.age)),
            "Cache-Control": f"max-age={math.ceil(self._store.ttl)}",
        }


def id_in(request: Request) -> int:
    # Starlette's int convertor crashes on more digits than int() accepts.
    text = request.path_params["id"]
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise HTTPException(404, "an id is a whole number of up to 18 digits")
    return int(text)
