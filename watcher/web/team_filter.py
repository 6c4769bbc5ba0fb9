"""The label filter of a request, such as `?label=team=pay`."""

from urllib.parse import unquote

from starlette.exceptions import HTTPException
from starlette.requests import Request

from watcher.config.loaded import Config, NoSuchProbe
from watcher.settings.label_filter import EVERY_PROBE, LabelFilter, Team

LABEL_COOKIE = "watcher_label"


def filter_of(request: Request) -> LabelFilter:
    """Return the filter in the query. A page that has none there uses the browser's last one."""
    if "label" in request.query_params:
        try:
            return LabelFilter.parse(request.query_params.getlist("label"))
        except ValueError as error:
            raise HTTPException(400, f"label: {error}") from None
    if request.scope["path"].startswith("/api/"):
        return EVERY_PROBE
    try:
        return LabelFilter.parse([unquote(request.cookies.get(LABEL_COOKIE, ""))])
    except ValueError:
        return EVERY_PROBE


def team_of(request: Request) -> Team | None:
    """Return the probes and promises that the request's filter chooses, if it has one."""
    config: Config = request.app.state.backend.config
    try:
        return config.team(filter_of(request))
    except NoSuchProbe as error:
        raise HTTPException(400, config.redactor.text(str(error))) from None
