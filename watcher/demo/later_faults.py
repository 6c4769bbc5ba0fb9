"""Two collections that do each write properly, and can undo it later."""

from collections.abc import Callable

from watcher.demo.faults import Faults
from watcher.demo.store import Article, ArticleStore, Status


class Repaired(ArticleStore):
    """A faulty repair of its replicas, which each create sets off, brings deleted objects back."""

    def __init__(self, *, faults: Faults, clock: Callable[[], float]) -> None:
        super().__init__((), faults=faults, ttl=0, clock=clock)
        self._last_deleted: Article | None = None
        self._returned: Article | None = None
        faults.when_switched_off("deleted-returns", self._remove_returned)

    def create(self, title: str, body: str = "", status: Status | None = None) -> Article:
        if "deleted-returns" in self.faults and self._last_deleted and not self._returned:
            self._returned = self._save(self._last_deleted)
        return super().create(title, body, status)

    def delete(self, id: int) -> None:
        self._last_deleted = self.find(id)
        super().delete(id)

    def _remove_returned(self) -> None:
        if self._returned:
            self._articles.pop(self._returned.id, None)
        self._returned = None


class Expiring(ArticleStore):
    """A faulty housekeeping job, which each create sets off, deletes all older objects."""

    def __init__(self, *, faults: Faults, clock: Callable[[], float]) -> None:
        super().__init__((), faults=faults, ttl=0, clock=clock)

    def create(self, title: str, body: str = "", status: Status | None = None) -> Article:
        if "old-data-lost" in self.faults:
            self._articles.clear()
        return super().create(title, body, status)
