"""Two things that run out: sessions under a cap, and the connections of a pool."""

import secrets
from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from watcher.demo.faults import Faults
from watcher.demo.store import ArticleStore

SESSION_CAP, LOWERED_CAP = 1000, 2
SESSION_SECONDS = 30
POOL_SIZE = 3


class Sessions:
    def __init__(self, faults: Faults, clock: Callable[[], float]) -> None:
        self._faults, self._clock = faults, clock
        self._expiries: dict[str, float] = {}

    def routes(self) -> list[Route]:
        return [
            Route("/sessions", self._open, methods=["POST"]),
            Route("/sessions/{id}", self._close, methods=["DELETE"]),
        ]

    async def _open(self, request: Request) -> Response:
        now = self._clock()
        self._expiries = {key: end for key, end in self._expiries.items() if now < end}
        cap = LOWERED_CAP if "session-cap" in self._faults else SESSION_CAP
        if len(self._expiries) >= cap:
            message = f"too many sessions: {len(self._expiries)} are open, and the cap is {cap}"
            raise HTTPException(429, message, {"Retry-After": str(SESSION_SECONDS)})
        key = secrets.token_hex(8)
        self._expiries[key] = now + SESSION_SECONDS
        return JSONResponse({"id": key}, 201)

    async def _close(self, request: Request) -> Response:
        if self._expiries.pop(request.path_params["id"], None) is None:
            raise HTTPException(404, "there is no such session")
        return Response(status_code=204)


class Search:
    """The search route, which borrows a connection from a small pool for each search."""

    def __init__(self, store: ArticleStore) -> None:
        self._store = store
        self._borrowed = 0
        store.faults.when_switched_off("pool-exhausted", self._restart)

    def routes(self) -> list[Route]:
        return [Route("/search", self._search)]

    async def _search(self, request: Request) -> Response:
        if self._borrowed == POOL_SIZE:
            raise HTTPException(503, f"connection pool exhausted: all {POOL_SIZE} are in use")
        if "pool-exhausted" in self._store.faults:  # it is not given back
            self._borrowed += 1
        wanted = request.query_params.get("q", "").lower()
        titles = [each.title for each in self._store.published() if wanted in each.title.lower()]
        return JSONResponse({"titles": titles})

    def _restart(self) -> None:
        self._borrowed = 0
