"""One run's calls to one MCP server, each as an exchange."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from mcp import Client
from pydantic import ValidationError

from watcher.base.templates import Values, render_json
from watcher.base.text import shown
from watcher.model.evidence import Exchange, Failure, Purpose, Reply, Request
from watcher.model.reasons import Reached, Reason
from watcher.transports.clock import Stopwatch
from watcher.transports.failures import RequestPhase, Stopped, timed_out
from watcher.transports.http.auth.authorisation import Authorisation
from watcher.transports.http.pagination import next_pages
from watcher.transports.mcp.connection import McpConnection
from watcher.transports.mcp.http_bridge import Bridge, holds_an_answer
from watcher.transports.mcp.results import (
    as_json,
    of_a_call,
    of_a_listing,
    output_flaw,
    reply_or_failure,
    says_unknown,
)
from watcher.transports.mcp.settings import McpTarget, ToolStep
from watcher.transports.mcp.stdio import Child
from watcher.transports.session import Session

MAX_TOOL_PAGES = 1000
_LAST_WORD = 0.5
"""The HTTP client's own deadline comes first, because it knows how far a request got."""

Ask = Callable[[Client], Awaitable[Reply]]


class Caller:
    """A run's MCP client. Calls take turns, so that each failure belongs to one of them."""

    def __init__(self, session: Session[McpTarget]) -> None:
        target, authorisation = session.target, session.open(Authorisation)
        assert target.mcp
        authorisation.client.enough = holds_an_answer
        session.closers.append(self.aclose)
        self._target, self._server, self._gate = target, target.mcp, session.network.http.gate
        self._clock, self._timeout = session.clock, session.timeout
        self._bridge, self._child = Bridge(authorisation), Child(target.mcp, target.max_body)
        self._connection: McpConnection | None = None
        self._turn = asyncio.Lock()
        self._output_schemas: dict[str, Any] = {}
        self._bad_listing: str | None = None

    async def aclose(self) -> None:
        if connection := self._connection:
            await connection.aclose()
            self._connection = None

    async def call(self, step: ToolStep, values: Values, seen: list[Exchange]) -> None:
        assert step.tool
        tool, arguments, cursors = step.tool, render_json(step.arguments, values), []

        async def ask(client: Client) -> Reply:
            return of_a_call(await client.call_tool(tool, arguments), step)

        for _ in range(step.requests):
            async with self._turn:
                await self._prepare(seen)
                request = Request("CALL", tool, (), as_json(arguments))
                reply = await self._exchange(request, ask, seen)
            if reply.ok and (why := self._rejection(tool, reply)):
                seen[-1] = replace(seen[-1], reply=replace(reply, rejection=why))
            if reply.is_error and not step.expect.is_error and says_unknown(reply, tool):
                # Not a reply, or "tool not found" could pass for a reader's "not found".
                message = f"the server has no tool {tool}: {shown(reply.text)}"
                raise Stopped(Reason.TOOL_MISSING, message)
            if not step.paginate or not reply.ok:
                return
            if not (found := next_pages(step.paginate, reply, values)):
                return
            if (cursor := found[0]) in cursors:
                break
            cursors.append(cursor)
            arguments = arguments | {step.paginate.param: cursor}
        raise Stopped(Reason.TOO_LARGE, f"the pages do not end within max_pages ({step.requests})")

    def _rejection(self, tool: str, reply: Reply) -> str | None:
        schema = self._output_schemas.get(tool)
        return self._bad_listing or (None if schema is None else output_flaw(schema, reply))

    async def _prepare(self, seen: list[Exchange]) -> None:
        """Open a session and list its tools, under one deadline. A call needs the list before it
        is sent, for the arguments that go in headers too."""
        if self._is_open:
            return
        await self._connect(seen)
        pages: list[Exchange] = []
        try:
            await self._list(pages, seen[-1].own_seconds)
        except Stopped as stop:
            await self.aclose()
            raise Stopped.by(stop.failure, "no list of tools: ") from None
        finally:  # a good page would only swell the evidence
            seen += [replace(e, purpose=Purpose.LOGIN) for e in pages if not _is_a_page(e)]
        listed = (tool for e in pages if e.reply and e.reply.ok for tool in e.reply.json["tools"])
        self._output_schemas = {tool["name"]: tool.get("outputSchema") for tool in listed}

    @property
    def _is_open(self) -> bool:
        return self._connection is not None and self._connection.is_open

    async def list_tools(self, seen: list[Exchange]) -> None:
        async with self._turn:
            if not self._is_open:
                await self._connect(seen)
            await self._list(seen, 0.0)

    async def _list(self, seen: list[Exchange], spent: float) -> None:
        """Every page, under one deadline."""
        cursor, size, self._bad_listing = None, 0, None
        cursors: set[str] = set()

        async def ask(client: Client) -> Reply:
            assert self._connection
            try:
                kept = {tool.name for tool in (await client.list_tools(cursor=cursor)).tools}
                return of_a_listing(self._connection.last_result, kept, None)
            except ValidationError as error:
                self._bad_listing = "the list of tools is invalid; a `tools` probe says why"
                return of_a_listing(self._connection.last_result, None, error)

        while (
            len(cursors) < MAX_TOOL_PAGES
            and size <= self._target.max_body
            and spent < self._timeout
        ):
            request = Request("LIST", "tools", (), as_json({"cursor": cursor}))
            reply = await self._exchange(request, ask, seen, spent)
            if not reply.ok:
                self._bad_listing = f"the server does not list its tools: {shown(reply.text)}"
            if not reply.ok or (cursor := reply.json["nextCursor"]) is None:  # "" is a cursor
                return
            if cursor in cursors:
                break
            cursors.add(cursor)
            size += len(reply.body)
            spent += seen[-1].own_seconds
        message = f"the list of tools had not ended after {len(cursors)} pages"
        raise Stopped(Reason.TOO_LARGE, message)

    async def _exchange(
        self, request: Request, ask: Ask, seen: list[Exchange], spent: float = 0.0
    ) -> Reply:
        assert self._connection
        client = await self._connection.client()
        seen.append(exchange := await self._timed(request, lambda: ask(client), spent))
        if failure := exchange.failure:
            await self.aclose()  # the clean-up gets a session that works
            raise Stopped.by(failure)
        assert exchange.reply
        return exchange.reply

    async def _connect(self, seen: list[Exchange]) -> None:
        async def handshake() -> Reply:
            client = await connection.client()
            return Reply(body=as_json({"protocol": client.protocol_version}))

        await self.aclose()
        self._child, url = Child(self._server, self._target.max_body), self._server.url
        # Starting a process counts as a request in flight; over HTTP, its own requests do.
        async with nullcontext() if url else self._gate.admit(("stdio", None, 0)):
            streams = self._bridge.transport(url) if url else self._child.transport()
            self._connection = connection = McpConnection(streams)
            request = Request("CONNECT", url or " ".join(self._server.command))
            exchange = await self._timed(request, handshake)
        failure = exchange.failure
        if exchange.reply and exchange.reply.is_error:
            message = f"the server refused: {shown(exchange.reply.text)}"
            failure = Failure(Reason.UNCLASSIFIED, message)
        seen.append(replace(exchange, purpose=Purpose.LOGIN))
        if failure:
            await self.aclose()
            raise Stopped.by(failure, "no session: ")

    async def _timed(
        self, request: Request, work: Callable[[], Awaitable[Reply]], spent: float = 0.0
    ) -> Exchange:
        watch, bridge = Stopwatch(self._clock), self._bridge
        grace = _LAST_WORD if self._server.url else 0.0
        reply, failure = None, None
        bridge.begin()
        try:
            async with asyncio.timeout(self._timeout - spent + grace):
                reply = await work()
        except TimeoutError:
            late = timed_out(RequestPhase.SENT, "the server", self._timeout, watch.stalled)
            earlier = next((each.failure for each in reversed(bridge.seen) if each.failure), None)
            failure = earlier or replace(late, message=late.message + self._child.last_words())
        except Exception as error:
            failure = bridge.failure or self._child.failure
            reply, failure = (None, failure) if failure else reply_or_failure(error)
        carried = [each for each in bridge.seen if each.purpose is not Purpose.LOGIN]
        last = carried[-1] if carried else None
        reached = Reached.SENT
        if self._server.url and not bridge.under_way:
            reached = last.reached if last else Reached.NOT_SENT
        if failure and last and last.request.method == "GET":
            # Only the resumption of its stream failed. The call itself arrived, and may have run.
            reached = Reached.SENT
            if failure.reason is Reason.UNEXPECTED_STATUS:
                message = f"the stream ended with no answer, and was not resumed: {failure.message}"
                failure = replace(failure, reason=Reason.CONNECTION_LOST, message=message)
        elif failure and bridge.seen and bridge.seen[-1].reply and not bridge.seen[-1].reply.ok:
            reply = bridge.seen[-1].reply
        elif reply and last and last.reply:
            reply = replace(reply, headers=last.reply.headers)
        reached = Reached.ANSWERED if reply and not failure else reached
        seen = last.certificate if last else None
        return watch.exchange(request, reached, reply=reply, failure=failure, certificate=seen)


def _is_a_page(exchange: Exchange) -> bool:
    return bool(exchange.reply and exchange.reply.ok and not exchange.failure)
