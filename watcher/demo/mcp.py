"""An MCP server over streamable HTTP, with no sessions, and the export of its calls."""

import csv
import io
import itertools
import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field, StrictInt, ValidationError
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from watcher.demo.bodies import problems_in, read_body
from watcher.demo.mcp_tools import ArticleTools
from watcher.demo.store import ArticleStore, Full, NotFound

VERSIONS = ("2025-03-26", "2025-06-18", "2025-11-25")
MAX_CALLS = 10_000
UNKNOWN_TOOLS = ("publish_article", "search_articles", "publish_article")


class _Message(BaseModel):
    method: str
    id: StrictInt | str | None = None
    params: dict[str, Any] = Field(default_factory=dict)


class _RpcError(Exception):
    """A JSON-RPC error, whose arguments are its code and its message."""


class McpServer:
    def __init__(self, store: ArticleStore) -> None:
        self._faults, self._tools = store.faults, ArticleTools(store)
        self._calls: deque[tuple[int, str, str, str]] = deque(maxlen=MAX_CALLS)
        self._numbers = itertools.count(1)

    def routes(self, guard: Callable[[ASGIApp], ASGIApp]) -> list[Route]:
        guarded = [Middleware(guard)]
        return [
            Route("/mcp", self._receive, methods=["POST"], middleware=guarded),
            Route("/mcp/calls.csv", self._export, middleware=guarded),
        ]

    async def _receive(self, request: Request) -> Response:
        try:
            message = _Message.model_validate_json(await read_body(request))
        except ValidationError as error:
            code = -32700 if error.errors()[0]["type"] == "json_invalid" else -32600
            return _reply(None, 400, error={"code": code, "message": problems_in(error)})
        if message.id is None:
            return Response(status_code=202)
        try:
            return _reply(message.id, result=self._answer(message.method, message.params))
        except _RpcError as error:
            return _reply(message.id, error={"code": error.args[0], "message": error.args[1]})

    def _answer(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        match method:
            case "initialize":
                wanted = params.get("protocolVersion")
                return {
                    "protocolVersion": wanted if wanted in VERSIONS else VERSIONS[-1],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "practice-site", "version": "1"},
                }
            case "ping":
                return {}
            case "tools/list":
                return {"tools": self._tools.listing()}
            case "tools/call":
                return self._call(str(params.get("name")), params.get("arguments") or {})
        raise _RpcError(-32601, f"there is no method {method}")

    def call_as_agent(self, name: str) -> str:
        """Calls a tool with no arguments, as the site's own agent does, and returns the outcome."""
        with suppress(_RpcError):
            self._call(name, {})
        return self._calls[-1][-1]

    def _call(self, name: str, arguments: object) -> dict[str, Any]:
        if not (tool := self._tools.by_name().get(name)):
            self._log_call(name, "unknown_tool")
            raise _RpcError(-32602, f"there is no tool {name}")
        try:
            content = tool.perform(tool.arguments.model_validate(arguments))
        except (NotFound, Full, ValidationError) as error:
            self._log_call(name, "error")
            text = problems_in(error) if isinstance(error, ValidationError) else str(error)
            return {"content": [{"type": "text", "text": text}], "isError": True}
        self._log_call(name, "ok")
        text = json.dumps(content)
        return {"content": [{"type": "text", "text": text}], "structuredContent": content}

    def _log_call(self, tool: str, outcome: str) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        self._calls.append((next(self._numbers), now, tool[:200], outcome))

    async def _export(self, request: Request) -> Response:
        for name in UNKNOWN_TOOLS if "unknown-tool-calls" in self._faults else ():
            self._log_call(name, "unknown_tool")
        text = io.StringIO()
        csv.writer(text).writerows([("id", "time", "tool", "outcome"), *self._calls])
        return Response(text.getvalue(), media_type="text/csv")


def _reply(id: int | str | None, status: int = 200, **content: object) -> Response:
    return JSONResponse({"jsonrpc": "2.0", "id": id, **content}, status)
