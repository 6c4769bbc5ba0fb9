"""The MCP transport: a step with `tool`, and the listing of a server's tools."""

import asyncio
from collections.abc import Collection, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from watcher.base.fields import Location
from watcher.base.redaction import says_secret
from watcher.base.templates import Values
from watcher.model.evidence import Reply, Visit
from watcher.transports.base import Aim, Transport
from watcher.transports.http.statuses import meaning_of
from watcher.transports.http.web import credentials_of
from watcher.transports.id_fields import ID_FIELDS, NAME_FIELDS, sends_marker_as
from watcher.transports.mcp.settings import McpTarget, ToolStep
from watcher.transports.meaning import Meaning
from watcher.transports.session import Draft, Session

if TYPE_CHECKING:
    from watcher.transports.mcp.calls import Caller


class McpTransport(Transport[ToolStep, McpTarget]):
    key, step, target, system = "tool", ToolStep, McpTarget, ("mcp",)
    options, not_found, logs_in = ("read_only", "paginate"), Reply(404), True

    def is_safe(self, step: ToolStep) -> bool:
        return step.read_only

    def meaning(self, reply: Reply) -> Meaning:
        """A call that HTTP turned away has that reply's status."""
        return Meaning.DECLINED if reply.is_error else meaning_of(reply.status)

    def secrets(self, target: McpTarget) -> Iterable[str]:
        env = target.mcp.env if target.mcp else {}
        return (value for name, value in env.items() if says_secret(name))

    def deadlines(self, target: McpTarget) -> int:
        return 3  # opening the session, the call, and closing the session after a failure

    async def perform(self, step: ToolStep, draft: Draft, session: Session[McpTarget]) -> None:
        await (await _caller(session)).call(step, draft.values, draft.seen)

    async def list_tools(self, session: Session[McpTarget]) -> Visit:
        draft, caller = Draft("tools", {}), await _caller(session)
        return await session.record(draft, caller.list_tools(draft.seen))

    def mistakes(self, step: ToolStep) -> Iterable[tuple[Location, str]]:
        if step.paginate and not step.paginate.param:
            yield ("paginate",), "a tool's cursor goes in one of its arguments; name it in `param`"

    def aim(self, step: ToolStep, ids: Collection[str]) -> Aim:
        names_it = ids or sends_marker_as(step.arguments, ID_FIELDS | NAME_FIELDS)
        return Aim.ONE_OBJECT if names_it else Aim.UNCHECKABLE

    def address(
        self, step: ToolStep, target: McpTarget, values: Values, links: Collection[str]
    ) -> str:
        assert target.mcp
        return f"{step.tool} of {target.mcp.url or ' '.join(target.mcp.command)}"

    def credentials(self, step: ToolStep, target: McpTarget) -> Iterable[Any]:
        return credentials_of(target)


async def _caller(session: Session[McpTarget]) -> "Caller":
    # The SDK takes seconds to import, for which no other probe should stand still.
    await asyncio.to_thread(import_module, "watcher.transports.mcp.calls")
    from watcher.transports.mcp.calls import Caller

    return session.open(Caller)


MCP = McpTransport()
