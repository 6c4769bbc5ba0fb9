"""The label filter of a request, such as `?label=team=pay`, and the cookie that remembers it."""

from urllib.parse import quote, unquote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.config.loaded import Config, NoSuchProbe
from watcher.settings.label_filter import EVERY_PROBE, LabelFilter, Team
from watcher.web.callers import COOKIE_SECONDS

LABEL_COOKIE = "watcher_label"
_SENT_BY_A_REFRESH = "x-watcher-refresh"
"""A tab that refreshes itself must not undo the choice that was made in another tab."""


def filter_of(request: Request) -> LabelFilter:
    """Return the filter in the query. A page that has none there uses the browser's last one.

    A remembered filter that no longer fits any probe is ignored, or it would refuse every page.
    """
    if "label" in request.query_params:
        try:
            return LabelFilter.parse(request.query_params.getlist("label"))
        except ValueError as error:
            raise HTTPException(400, f"label: {error}") from None
    remembered = remembered_filter(request)
    return remembered if _is_usable(request, remembered) else EVERY_PROBE


def remembered_filter(request: Request) -> LabelFilter:
    """Return the filter in the browser's cookie, which applies neither to the API nor to forms.

    A form carries its page's filter in its query, since another tab may have changed the cookie.
    """
    if request.scope["path"].startswith("/api/") or request.method == "POST":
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


def remember_filter(request: Request, response: Response) -> None:
    """Have the browser keep the filter in a page's query, or forget its own if that is empty."""
    if "label" not in request.query_params or _SENT_BY_A_REFRESH in request.headers:
        return
    try:
        chosen = filter_of(request)
    except HTTPException:
        return
    if not chosen.is_set:
        response.delete_cookie(LABEL_COOKIE, httponly=True)
    elif _is_usable(request, chosen):
        value = quote(str(chosen), safe="")
        response.set_cookie(LABEL_COOKIE, value, COOKIE_SECONDS, httponly=True)


def _is_usable(request: Request, labels: LabelFilter) -> bool:
    config: Config = request.app.state.backend.config
    return not labels.is_set or any(labels.matches(p.labels) for p in config.probes.values())
