"""The pages, rendered on the server."""

from watcher.web.pages import (
    audit,
    coverage,
    incident,
    incident_list,
    names,
    overview,
    probes,
    rendering,
    runbooks,
    runs,
)

_PARTS = (
    overview,
    runs,
    probes,
    incident_list,
    incident,
    coverage,
    audit,
    names,
    runbooks,
    rendering,
)
ROUTES = [route for part in _PARTS for route in part.ROUTES]
