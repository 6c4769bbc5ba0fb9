"""`login`: a request whose cookies, or whose captures in `headers`, authorise the rest."""

from collections.abc import Collection, Iterable
from typing import Any, ForwardRef

from watcher.base.redaction import INCIDENTAL
from watcher.base.templates import as_text
from watcher.checks.captures import capture
from watcher.checks.expect import examine, faults_in
from watcher.checks.login_pages import asks_for_a_password
from watcher.model.evidence import Exchange, Visit
from watcher.model.reasons import Reason
from watcher.transports.failures import Stopped
from watcher.transports.http.auth.scheme import AuthScheme, Credentials
from watcher.transports.http.client import HttpClient
from watcher.transports.http.redirects import follow
from watcher.transports.http.request import build


class LoginScheme(AuthScheme[Any]):
    key, renews = "login", True
    type_ = ForwardRef("Step")  # which `transports.settings` makes, and then resolves
    description = "Its captures may be used in `headers`."

    def secrets(self) -> Iterable[str]:
        return ()  # they are found like those of any other step

    @property
    def captures(self) -> Collection[str]:
        return list(self.settings.capture)

    def mistakes(self) -> Iterable[str]:
        login = self.settings
        if login.names() or login.target or login.paginate or login.url is None:
            advice = "give it a url, and remove {{ names }}, target and paginate"
            yield f"a login is one request, and comes first; {advice}"

    async def obtain(
        self, client: HttpClient, seen: list[Exchange], refused: Credentials | None
    ) -> Credentials:
        login, target, start = self.settings, client.target, len(seen)
        fixed = Credentials({k.lower(): v for k, v in target.headers.items() if "{{" not in v})
        await follow(client, build(login, target.base_url, {}, ()), fixed, login.expect, seen)
        visit = Visit("", seen[start].began, tuple(seen[start:]))
        captured = capture(login.capture, visit)
        for name, value in captured.values.items():
            if login.capture[name].secret or len(as_text(value)) >= INCIDENTAL:
                client.secrets.add(as_text(value))
        if faults := faults_in(examine(login.expect, visit)):
            raise Stopped.by(faults[0].as_failure())
        checked = login.expect.reads_body or login.capture
        if not checked and asks_for_a_password(visit.replies[-1]):
            raise Stopped(Reason.AUTH_REJECTED, "its reply asks for the password again")
        # A login's reply is not quoted for a failed capture: it may hold the token elsewhere.
        if missing := [name for name in login.capture if name not in captured.values]:
            message = f"its reply has no single value for {', '.join(missing)}"
            raise Stopped(Reason.AUTH_REJECTED, message)
        return Credentials(values=captured.values)
