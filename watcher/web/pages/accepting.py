"""Accepting a drift or a loss of data from a page. Only what the page showed is accepted."""

import time
from collections.abc import Iterable

from sqlalchemy import Connection
from starlette.requests import Request

from watcher.model.debt import Loss
from watcher.monitoring.drift.shown import out_of_date
from watcher.store import drifts, losses
from watcher.web.accept_api import shown_in
from watcher.web.api import backend_of
from watcher.web.callers import actor_of
from watcher.web.pages.forms import Form, Refused


async def accept_drifts(request: Request, form: Form, probe: str) -> str | Refused:
    """Accept the values that the form showed, unless the drifts have changed since."""
    backend = backend_of(request)
    shown, hide = shown_in(form.typed.get("expected", "")), backend.config.redactor.text
    if not shown:
        return Refused.out_of_date("accept", "The form did not say which values it showed.")

    def accept(connection: Connection) -> str | Refused:
        if not drifts.was_accepted(connection, probe, shown, form.shown_at, hide):
            if sentences := out_of_date(shown, drifts.present(connection, probe), hide):
                return Refused.out_of_date("accept", " ".join(sentences))
            drifts.accept(connection, [probe], actor_of(request), time.time(), shown)
        return "accept"

    return await backend.store.write(accept)


def keys_of(shown: Iterable[Loss]) -> list[str]:
    """Return the words by which a form says which losses it showed."""
    return [f"{loss.reason}:{loss.marker}" for loss in shown]


async def accept_losses(request: Request, form: Form, probe: str) -> str | Refused:
    """Accept a probe's losses, unless there is one that the form did not show."""
    shown = set(form.typed.get("losses", "").split())

    def accept(connection: Connection) -> str | Refused:
        if not shown.issuperset(keys_of(losses.of_probe(connection, probe))):
            problem = "More data has been lost since you looked. Read the list, and accept again."
            return Refused.out_of_date("accept_loss", problem)
        losses.accept(connection, probe, actor_of(request), time.time())
        return "accept_loss"

    return await backend_of(request).store.write(accept)
