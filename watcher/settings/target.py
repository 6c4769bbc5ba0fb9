"""What every target has. Each transport adds its own keys."""

from typing import Self

from watcher.base.fields import Settings, Size
from watcher.base.redaction import Redactor


class BaseTarget(Settings):
    """The keys that are no one transport's. `transports.settings.Target` has all the others too."""

    max_body: Size = 10_000_000

    def anonymous(self, redactor: Redactor) -> Self:
        """A copy without credentials, for `auth: false`, which only an override allows."""
        return self.model_copy()
