"""What the routes need of the daemon."""

from typing import Protocol

from watcher.config.model import Config
from watcher.reports.snapshot import Snapshot
from watcher.store.store import Store


class Backend(Protocol):
    config: Config
    store: Store

    def snapshot(self) -> Snapshot: ...

    def not_ready(self) -> str | None:
        """Why the daemon cannot do its work, if it cannot."""

    async def reload(self) -> list[str]:
        """The problems for which the config on disk was refused."""
