"""The page that asks for a name: before a browser's first action, and to change the name later."""

from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.monitoring.people import LONGEST_NAME
from watcher.settings.access import Role
from watcher.web.callers import given_name
from watcher.web.name_prompt import NAME_FIELD, NameNeeded, is_asked_for_a_name
from watcher.web.pages.rendering import page, redirect
from watcher.web.routes import RoleRoute


def _name_page(request: Request, needed: NameNeeded) -> Response:
    """The form goes back to the address that was asked for, with the fields that were sent."""
    path, query = request.scope["path"], request.url.query
    return page(
        request,
        "name.html",
        status=400 if needed.problem else 200,
        action=quote(path[1:]) + (f"?{query}" if query else ""),
        is_action_waiting=path != "/name",
        carried=needed.fields,
        problem=needed.problem,
        field=NAME_FIELD,
        name=given_name(request) or "",
        longest=LONGEST_NAME,
    )


async def ask_for_a_name(request: Request, error: Exception) -> Response:
    assert isinstance(error, NameNeeded)
    return _name_page(request, error)


async def _show(request: Request) -> Response:
    return _name_page(request, NameNeeded([]))


async def _change(request: Request) -> Response:
    """`RoleRoute` takes the name out of this form and sets the cookie, as it does for any other."""
    if not is_asked_for_a_name(request):
        raise HTTPException(409, "only a browser that is not logged in can be given a name here")
    return redirect(request, "?done=name")


ROUTES = [
    RoleRoute("/name", _show, Role.VIEWER),
    RoleRoute("/name", _change, Role.OPERATOR, methods=["POST"]),
]
