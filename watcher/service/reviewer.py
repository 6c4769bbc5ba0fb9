"""The review, written and sent on its schedule."""

from watcher.config.model import Config
from watcher.store.store import Store


class Reviewer:
    def __init__(self, store: Store) -> None:
        self.deadline: float | None = None
        """When the next review is overdue, if one is scheduled."""
        self._store = store

    async def look(self, config: Config) -> None:
        """Called a second after it last returned, and cancelled at shutdown."""
