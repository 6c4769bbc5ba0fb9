"""The pages, rendered on the server."""

from watcher.web.pages import coverage, incidents, overview, probes, rendering, runbooks, runs

ROUTES = [
    route
    for part in (overview, runs, probes, incidents, coverage, runbooks, rendering)
    for route in part.ROUTES
]
