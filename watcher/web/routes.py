"""Routes that state who may use them. The application accepts no other kind."""

from collections.abc import Awaitable, Callable, Collection
from enum import Enum

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from watcher.settings.access import Role
from watcher.web.callers import Caller
from watcher.web.name_prompt import handle_with_a_name, is_asked_for_a_name


class Open(Enum):
    """Why a route needs no role."""

    HEALTH_CHECK = "health check"
    OWN_TOKEN = "own token"
    """Its path holds a secret."""


class RoleRoute(Route):
    """A route that answers only callers who have one of its roles.

    A page's form also needs a name for the audit log, unless `needs_a_name` is false.
    """

    def __init__(
        self,
        path: str,
        endpoint: Callable[[Request], Awaitable[Response]],
        role: Role | Open,
        *other_roles: Role,
        methods: Collection[str] = ("GET",),
        needs_a_name: bool = True,
    ) -> None:
        super().__init__(path, endpoint, methods=list(methods))
        self.roles = (role, *other_roles)
        is_an_action = role in (Role.OPERATOR, Role.ADMIN)
        self._needs_a_name = needs_a_name and is_an_action and not path.startswith(("/api/", "/-/"))

    def admits(self, caller: Caller | None) -> bool:
        return any(
            isinstance(role, Open) or (caller is not None and caller.has(role))
            for role in self.roles
        )

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller: Caller | None = scope.get("caller")
        is_own_method = scope["method"] in (self.methods or ())
        if is_own_method and not self.admits(caller):
            needed = " or ".join(role.value for role in self.roles)
            own = " and ".join(sorted(caller.roles)) if caller else "none"
            raise HTTPException(403, f"this needs the role {needed}, and your role is {own}")
        request = Request(scope, receive)
        is_form = is_own_method and request.method == "POST" and self._needs_a_name
        if is_form and is_asked_for_a_name(request):
            await handle_with_a_name(request, send, super().handle)
        else:
            await super().handle(scope, receive, send)
