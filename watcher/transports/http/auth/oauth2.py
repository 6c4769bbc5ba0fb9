"""OAuth2 access tokens, shared by the runs that use one client."""

import asyncio
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

from watcher.model.evidence import Reply, Request
from watcher.settings.target import OAuth2
from watcher.transports.http.request import FORM, basic


@dataclass
class Token:
    value: str | None = None
    renew_at: float = 0.0
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)

    def usable(self, now: float, refused: str | None) -> bool:
        return self.value not in (None, refused) and now < self.renew_at

    def take(self, reply: Reply, now: float) -> bool:
        """Keep the token in a reply from the token endpoint, if there is one."""
        fields = reply.json if reply.ok and isinstance(reply.json, dict) else {}
        value = fields.get("access_token")
        if not isinstance(value, str) or not value.strip() or not value.strip().isprintable():
            return False
        try:
            lifetime = float(fields["expires_in"])
        except (KeyError, TypeError, ValueError, OverflowError):
            lifetime = 3600.0
        self.value, self.renew_at = value.strip(), now + lifetime - min(30.0, lifetime / 10)
        return True


def token_request(client: OAuth2) -> Request:
    form = {"grant_type": "client_credentials"}
    headers = {"content-type": FORM, "accept": "application/json"}
    if client.scope:
        form["scope"] = " ".join(client.scope)
    if client.audience:
        form["audience"] = client.audience
    if client.client_auth == "body":
        form |= {"client_id": client.client_id, "client_secret": client.client_secret}
    else:
        headers["authorization"] = basic(
            quote(client.client_id, ""), quote(client.client_secret, "")
        )
    return Request("POST", client.token_url, tuple(headers.items()), urlencode(form).encode())
