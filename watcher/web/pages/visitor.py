"""Who is looking at a page, and which of its controls they may use."""

from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import Request

from watcher.config.loaded import Config
from watcher.monitoring.muting import Silence
from watcher.monitoring.people import NO_NAME, Actor
from watcher.settings.access import Role
from watcher.web import silences_api
from watcher.web.api import backend_of
from watcher.web.callers import Caller, actor_of, caller_of


@dataclass(frozen=True)
class Visitor:
    actor: Actor
    caller: Caller
    config: Config

    @property
    def is_named(self) -> bool:
        return self.actor.name != NO_NAME

    @property
    def is_admin(self) -> bool:
        return self.caller.has(Role.ADMIN)

    @property
    def may_type_a_name(self) -> bool:
        return not self.caller.is_logged_in and self.caller.has(Role.OPERATOR)

    @property
    def role(self) -> str | None:
        """Their strongest role and its limit in words, if the config has an `access` block."""
        if not self.config.shared.access:
            return None
        role = next(r for r in (Role.ADMIN, Role.OPERATOR, Role.VIEWER) if self.caller.has(r))
        is_limited = role is Role.OPERATOR and self.caller.limit.is_set
        return f"{role}, for probes with {self.caller.limit}" if is_limited else role.value

    def may_act_on(self, probe: str | None, promise: str | None = None) -> bool:
        return self.caller.may_act_on(self.config, probe, promise)

    def may_change(self, silence: Silence) -> bool:
        return silences_api.may_change(self.caller, self.config, silence)

    @property
    def why_not(self) -> str:
        """A sentence for a page on which they may not act."""
        if self.caller.has(Role.OPERATOR):
            return f"You cannot act here, because your role is only for {self.caller.limit}."
        return "You cannot act here, because your role is viewer."


def visitor_of(request: Request) -> Visitor:
    caller = caller_of(request)
    try:
        actor = actor_of(request)
    except HTTPException:  # the page that reports a bad name header needs a visitor too
        actor = caller.identity
    return Visitor(actor, caller, backend_of(request).config)
