"""Puts the sections of the practice site together as one ASGI app."""

import time
from collections.abc import Callable, Iterable
from html import escape

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route, Router

from watcher.demo import catalogue, pager
from watcher.demo.access import ApiAccess
from watcher.demo.catalogue import Lagging
from watcher.demo.chat.service import Chat
from watcher.demo.collection import Collection
from watcher.demo.documents import Documents
from watcher.demo.duplicates import Doubling, Orders
from watcher.demo.faults import FAULTS, Faults, UnknownFault
from watcher.demo.keys import Keys
from watcher.demo.later_faults import Expiring, Repaired
from watcher.demo.limits import Search, Sessions
from watcher.demo.mcp import McpServer
from watcher.demo.models.gemini import Gemini
from watcher.demo.models.openai import OpenAi
from watcher.demo.regions import Regions
from watcher.demo.replicas import Replicated
from watcher.demo.store import ArticleStore, Status
from watcher.demo.tasks import Tasks
from watcher.demo.webhooks import Bookings

TOKEN = "practice-token"
DEFAULT_TTL = 5.0

_SEEDS: tuple[tuple[str, str, Status], ...] = (
    ("Opening hours", "The library is open from nine to six.", "published"),
    ("New this month", "Forty maps have joined the reading room.", "published"),
    ("Winter programme", "The dates are still to be settled.", "draft"),
)

_HOME = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Practice site</title>
<h1>Welcome</h1>
{articles}
</html>
"""


class Site:
    def __init__(
        self,
        ttl: float = DEFAULT_TTL,
        faults: Iterable[str] = (),
        *,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.faults = Faults(faults)
        self.articles = ArticleStore(_SEEDS, faults=self.faults, ttl=ttl, clock=clock)
        # The healthy control: no cache, and switches of its own that nothing turns on.
        self.notes = ArticleStore(_SEEDS, faults=Faults(), ttl=0, clock=clock)
        self.events = Replicated(faults=self.faults, lag=ttl, clock=clock)
        self.chat = Chat(self.faults, clock)
        self.mcp = McpServer(self.articles)
        self.bookings = Bookings(self.faults, clock)

        access = ApiAccess(TOKEN, self.faults, clock)
        keys = Keys(self.faults, ttl, clock)
        documents = Documents(TOKEN, self.faults, clock)
        tasks = Tasks(self.faults, clock)
        api = [
            *Collection(self.articles).routes("/articles"),
            *Collection(self.notes).routes("/notes"),
            *Collection(self.events).routes("/events"),
            *Collection(Lagging(faults=self.faults, clock=clock)).routes("/shelves"),
            *Collection(Repaired(faults=self.faults, clock=clock)).routes("/members"),
            *Collection(Expiring(faults=self.faults, clock=clock)).routes("/loans"),
            *Collection(Doubling(faults=self.faults, clock=clock)).routes("/reviews"),
            *Orders(self.faults, ttl, clock).routes("/orders"),
            *self.bookings.routes("/bookings"),
            *documents.routes("/documents"),
            *tasks.routes("/tasks"),
            tasks.agent_route("/agent"),
            *keys.routes(),
            *catalogue.routes(self.faults),
            *Sessions(self.faults, clock).routes(),
            *Search(self.articles).routes(),
        ]
        self.app = Starlette(
            routes=[
                Route("/", self._home),
                Route("/account", keys.account),
                # This route checks tokens itself, because the outsider may use no other.
                Route("/api/ask", documents.ask, methods=["POST"]),
                Mount("/api", access.guard(Router(api))),
                Mount("/v1", access.guard(Router(OpenAi(self.faults).routes()))),
                Mount("/v1beta", access.guard(Router(Gemini(self.faults, clock).routes()))),
                *self.mcp.routes(access.guard),
                Route("/oauth/token", access.grant, methods=["POST"]),
                *self.chat.routes(),
                pager.route(),
                *_switch_routes(self.faults),
            ],
            middleware=[Middleware(Regions, self.faults, ttl, clock)],
            exception_handlers={HTTPException: _error_as_json},
        )

    async def _home(self, request: Request) -> Response:
        articles = "\n".join(
            f"<article><h2>{escape(article.title)}</h2><p>{escape(article.body)}</p></article>"
            for article in self.articles.published()
        )
        return HTMLResponse(_HOME.format(articles=articles))


def _switch_routes(faults: Faults) -> list[Route]:
    """The routes that list the faults and switch them."""

    def describe(name: str) -> dict[str, str | bool]:
        return {"name": name, "description": FAULTS[name], "on": name in faults}

    async def show(request: Request) -> Response:
        return JSONResponse([describe(name) for name in FAULTS])

    async def switch(request: Request) -> Response:
        name = request.path_params["name"]
        try:
            faults.switch(name, on=request.method == "PUT")
        except UnknownFault as error:
            raise HTTPException(404, str(error)) from None
        return JSONResponse(describe(name))

    return [Route("/faults", show), Route("/faults/{name}", switch, methods=["PUT", "DELETE"])]


async def _error_as_json(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)
