"""The list of incidents, and its search."""

import re
from collections.abc import Callable

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.config.loaded import Config
from watcher.monitoring.incidents import Incident
from watcher.settings.access import Role
from watcher.settings.label_filter import labels_of
from watcher.store import incidents, page_queries, tables
from watcher.web.api import backend_of, page_before
from watcher.web.pages.rendering import page
from watcher.web.pages.search import matches, terms_of
from watcher.web.pages.words import reason_words
from watcher.web.routes import RoleRoute
from watcher.web.team_filter import team_of

PAGE = 50
_STATES = {"": None, "open": True, "resolved": False}


def _searchable_text(incident: Incident) -> str:
    people = [incident.acknowledged_by, *(note.by for note in incident.notes)]
    parts = [incident.summary, incident.layer, incident.promise, *incident.tickets]
    parts += [*incident.reasons, *map(reason_words, incident.reasons)]
    parts += [alert.summary for alert in incident.every_alert]
    parts += [note.text for note in incident.notes]
    parts += [person.name for person in people if person]
    return "\n".join(filter(None, parts))


def _matcher(config: Config, search: str) -> Callable[[Incident], bool]:
    terms = terms_of(search)

    def is_found(incident: Incident) -> bool:
        if not terms:
            return True
        name, labels = incident.probe or "", labels_of(config.probes, incident.probe)
        text = _searchable_text(incident)
        # Removing secrets is slow, so it comes second. Without it a search could confirm a guess.
        return matches(terms, name, labels, text) and matches(
            terms, name, labels, config.redactor.text(text)
        )

    return is_found


async def _list(request: Request) -> Response:
    backend, query = backend_of(request), request.query_params
    state, probe = query.get("state", ""), query.get("probe", "").strip()
    search = "" if probe else query.get("q", "").strip()
    if state not in _STATES:
        raise HTTPException(400, "state must be open or resolved")
    before = page_before(request)
    team = None if probe else team_of(request)
    by_number = re.fullmatch(r"#([0-9]{1,9})", search) if before is None else None

    def read(connection: Connection) -> tuple[list[Incident], int | None]:
        found, older = page_queries.find_incidents(
            connection,
            _matcher(backend.config, search),
            PAGE,
            probes=[probe] if probe else None,
            team=team,
            is_open=_STATES[state],
            before=before,
        )
        if by_number:  # a ticket or a note may mention the same number, so those stay listed
            wanted = int(by_number[1])
            named = incidents.where(connection, tables.incidents.c.id == wanted)
            found = [*named, *(incident for incident in found if incident.id != wanted)]
        return found, older

    found, older = await backend.store.read(read)
    return page(
        request,
        "incidents.html",
        is_filtered=not probe,
        incidents=found,
        older=older,
        is_cut_short=older is not None and len(found) < PAGE,
        searched=page_queries.INCIDENTS_SEARCHED,
        state=state,
        search=probe or search,
        muted=backend.snapshot().muted,
    )


ROUTES = [RoleRoute("/incidents", _list, Role.VIEWER)]
