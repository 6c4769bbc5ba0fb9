"""/api/v1: accepting a probe's drifts and its lost objects."""

import time

from pydantic import BaseModel, ConfigDict, ValidationError
from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from watcher.monitoring.drift.shown import Shown, out_of_date
from watcher.settings.access import Role
from watcher.store import drifts, losses
from watcher.web.api import backend_of, probe_to_act_on
from watcher.web.callers import actor_of
from watcher.web.entries import body_of
from watcher.web.routes import RoleRoute

_MOST_BYTES = 500_000


class _Condition(BaseModel):
    model_config = ConfigDict(extra="forbid")

    drifts: list[Shown] | None = None


def shown_in(text: str | bytes) -> list[Shown] | None:
    """Return the drifts that a request expects, or None if it states no condition."""
    try:
        return _Condition.model_validate_json(text.strip() or "{}").drifts
    except ValidationError:
        example = '{"drifts": [{"series": "duration", "now": 0.75}]}'
        raise HTTPException(400, f"send nothing, or the expected values, like {example}") from None


async def _accept(request: Request) -> Response:
    name, backend, by = probe_to_act_on(request).name, backend_of(request), actor_of(request)
    shown, redactor = shown_in(await body_of(request, _MOST_BYTES)), backend.config.redactor

    def accept(connection: Connection) -> Response:
        present = drifts.present(connection, name)
        if shown is not None and (sentences := out_of_date(shown, present, redactor.text)):
            error = " ".join(["Nothing was accepted.", *sentences])
            records = redactor.data([drift.record() for drift in present])
            return JSONResponse({"error": error, "drifts": records}, 409)
        drifted = drifts.accept(connection, [name], by, time.time(), shown or ()).get(name, ())
        record = {"probe": name, "drifts": [drift.record() for drift in drifted]}
        if lost := losses.accept(connection, name, by, time.time()):
            record["losses"] = [loss.record() for loss in lost]
        return JSONResponse(record)

    return await backend.store.write(accept)


ROUTES = [RoleRoute("/api/v1/probes/{name}/accept", _accept, Role.OPERATOR, methods=["POST"])]
