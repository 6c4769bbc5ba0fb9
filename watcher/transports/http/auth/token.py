"""An OAuth2 access token, which the runs that use one client share."""

import asyncio
from dataclasses import dataclass, field

from watcher.model.evidence import Reply


@dataclass
class Token:
    value: str | None = None
    renew_at: float = 0.0
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)

    def usable(self, now: float, refused: object) -> bool:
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
