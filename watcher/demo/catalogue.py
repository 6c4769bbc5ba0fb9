"""Three things that can get worse while every reply is a 200, and a release that breaks one."""

import asyncio
from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from watcher.demo.cache import CacheRead
from watcher.demo.faults import Faults
from watcher.demo.store import Article, ArticleStore

SLOW = 0.3
LAG, LONGER_LAG = 0.15, 0.8


class Lagging(ArticleStore):
    """A store whose reads always show what was deleted for a little longer."""

    def __init__(self, *, faults: Faults, clock: Callable[[], float]) -> None:
        super().__init__((), faults=faults, ttl=0, clock=clock)
        self._clock = clock
        self._kept: dict[int, tuple[Article, float]] = {}

    def read(self, id: int, url: str = "") -> CacheRead[Article]:
        article, until = self._kept.get(id, (None, 0.0))
        return CacheRead(article if article and self._clock() < until else self.find(id))

    def delete(self, id: int) -> None:
        article, now = self.find(id), self._clock()
        super().delete(id)
        self._kept = {key: each for key, each in self._kept.items() if now < each[1]}
        self._kept[id] = article, now + (LONGER_LAG if "longer-lag" in self.faults else LAG)


def routes(faults: Faults) -> list[Route]:
    async def catalogue(request: Request) -> Response:
        await asyncio.sleep(SLOW if "slow-catalogue" in faults else 0.02)
        return JSONResponse({"maps": 40})

    async def hours(request: Request) -> Response:
        if "bad-deploy" in faults:
            return JSONResponse({"opens_at": 9, "closes": 18}, headers={"X-Release": "v42"})
        return JSONResponse({"opens": 9, "closes": 18}, headers={"X-Release": "v41"})

    return [Route("/catalogue", catalogue), Route("/hours", hours)]
