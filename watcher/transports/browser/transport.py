"""The browser transport: a step with `page`."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from watcher.base.templates import names_in
from watcher.model.evidence import Request
from watcher.transports.base import Aim
from watcher.transports.browser.settings import PageStep
from watcher.transports.failures import Stopped
from watcher.transports.http.request import bare_request
from watcher.transports.http.target import HttpTarget
from watcher.transports.http.web import WebTransport
from watcher.transports.session import Draft, Session

if TYPE_CHECKING:
    from watcher.transports.browser.visit import Visitor


class BrowserTransport(WebTransport[PageStep]):
    key, step = "page", PageStep

    def is_safe(self, step: PageStep) -> bool:
        return all(action.wait_for for action in step.actions)

    def aim(self, step: PageStep, ids: Collection[str]) -> Aim:
        """A click has exactly one match. Typing the marker into a search box is only a filter."""
        naming = names_in([self.path(step), *(action.click for action in step.actions)])
        return Aim.ONE_OBJECT if ids or "marker" in naming else Aim.UNCHECKABLE

    def request(self, step: PageStep, target: HttpTarget, draft: Draft) -> Request:
        return bare_request(step, self._url(step), target.base_url, draft.values, draft.links)

    async def perform(self, step: PageStep, draft: Draft, session: Session[HttpTarget]) -> None:
        request = self.request(step, session.target, draft)
        visitor = session.open(_visitor)
        exchange, session.screenshots[draft.name] = await visitor.visit(step, request, draft)
        draft.seen.append(exchange)
        if exchange.failure:
            raise Stopped.by(exchange.failure)


def _visitor(session: Session[HttpTarget]) -> "Visitor":
    from watcher.transports.browser.visit import Visitor  # Playwright is slow to import

    return Visitor(session)


BROWSER = BrowserTransport()
