"""The inbox transport: a cycle's read of the webhooks that the watcher itself has received."""

import asyncio
import re
from collections.abc import Collection, Iterable
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from watcher.base.fields import Location, Verbatim
from watcher.model.evidence import Reply, Request
from watcher.model.inbox import InboxContents, inbox_id
from watcher.model.reasons import Reached, Reason
from watcher.settings.step import BaseStep
from watcher.settings.target import BaseTarget
from watcher.transports.base import Transport
from watcher.transports.clock import Stopwatch
from watcher.transports.failures import Stopped
from watcher.transports.meaning import Meaning
from watcher.transports.session import Draft, Session

_PATIENCE = 6.0
"""A daemon notes every second that it is listening. After this many seconds, it is not."""
_LOOK_EVERY = 0.2
_NOT_TO_BLAME = "so the watcher cannot tell what the sender did"


def _token(token: str) -> str:
    if not re.fullmatch(r"[\w-]{16,200}", token := token.strip(), re.ASCII):
        raise ValueError("must be 16 to 200 letters, digits, - and _; try `openssl rand -hex 16`")
    return token


class InboxStep(BaseStep):
    inbox: Literal[True] | None = Field(
        None, description="Read the target's inbox. A reader with only `delivered` does that."
    )


class InboxTarget(BaseTarget):
    inbox: Annotated[Verbatim, AfterValidator(_token)] | None = Field(
        None, description="A secret token. The watcher receives webhooks at /inbox/TOKEN."
    )


class InboxTransport(Transport[InboxStep, InboxTarget]):
    key, step, target, system = "inbox", InboxStep, InboxTarget, ("inbox",)

    def is_safe(self, step: InboxStep) -> bool:
        return True

    def meaning(self, reply: Reply) -> Meaning:
        return Meaning.UNKNOWN if reply.is_error else Meaning.DONE

    def secrets(self, target: InboxTarget) -> Iterable[str]:
        return [target.inbox] if target.inbox else []

    def credentials(self, step: InboxStep, target: InboxTarget) -> Iterable[str]:
        return ()

    def deadlines(self, target: InboxTarget) -> int:
        return 1

    def mistakes(self, step: InboxStep) -> Iterable[tuple[Location, str]]:
        if getattr(step, "delivered", None) is None:
            yield ("inbox",), "is for a cycle's reader that has `delivered`"

    def target_mistakes(
        self, step: InboxStep, target: InboxTarget, links: Collection[str]
    ) -> Iterable[str]:
        if not target.inbox:
            yield "there is nothing to read; name a `target` that has `inbox`, or add a `url`"

    async def perform(self, step: InboxStep, draft: Draft, session: Session[InboxTarget]) -> None:
        watch, marker = Stopwatch(session.clock), str(draft.values["marker"])
        contents = await _contents(session, marker, watch.began)
        if contents.refusal:
            message = f"the inbox turned away a request that {contents.refusal}, {_NOT_TO_BLAME}"
            raise Stopped(Reason.PROBE_ERROR, message)
        for number, reply in enumerate(contents.messages or [Reply()], 1):
            total = len(contents.messages)
            request = Request(
                "INBOX", f"webhook {number} of {total}" if total else "no webhook yet"
            )
            draft.seen.append(watch.exchange(request, Reached.ANSWERED, reply=reply))


async def _contents(session: Session[InboxTarget], marker: str, until: float) -> InboxContents:
    """Read the inbox, once a daemon is known to have listened from the run's start until then."""
    assert session.inbox
    assert session.target.inbox
    clock, inbox = session.clock, inbox_id(session.target.inbox)
    while contents := await session.inbox.contents(inbox, marker, asked_at := clock.elapsed()):
        if not contents.is_served or contents.listened_until is None:
            message = (
                "no daemon has been listening at this inbox for the whole run. Run `watcher "
                "serve` with the same database, and with this target in its config"
            )
            raise Stopped(Reason.PROBE_ERROR, message)
        if contents.listened_until >= until:
            return contents
        if asked_at - contents.listened_until > _PATIENCE:
            message = f"the daemon stopped listening during the run, {_NOT_TO_BLAME}"
            raise Stopped(Reason.PROBE_ERROR, message)
        await asyncio.sleep(_LOOK_EVERY)
    raise Stopped(Reason.PROBE_ERROR, f"the watcher's database is away, {_NOT_TO_BLAME}")


INBOX = InboxTransport()
