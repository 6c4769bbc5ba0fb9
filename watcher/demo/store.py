"""A collection of articles behind a cache, apart from any protocol that serves it."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from watcher.demo.cache import Cache, CacheRead
from watcher.demo.faults import Faults

MAX_ARTICLES = 1000

Status = Literal["draft", "published"]


@dataclass(frozen=True)
class Article:
    id: int
    title: str
    body: str
    status: Status


@dataclass(frozen=True)
class Listing:
    """A query for one page of articles."""

    page: int = 1
    per_page: int = 50
    search: str = ""


@dataclass(frozen=True)
class ArticlePage:
    items: tuple[Article, ...]
    has_next: bool


class NotFound(LookupError):
    def __init__(self, id: int) -> None:
        super().__init__(f"nothing has the id {id}")


class Full(Exception):
    def __init__(self) -> None:
        super().__init__(f"the collection is at its limit of {MAX_ARTICLES} objects; delete some")


class ArticleStore:
    """Articles behind a cache, unless `ttl` is 0. Readers that pass no `url` share an entry."""

    def __init__(
        self,
        seeds: Iterable[tuple[str, str, Status]],
        *,
        faults: Faults,
        ttl: float,
        clock: Callable[[], float],
    ) -> None:
        self.faults, self.ttl = faults, ttl
        self._ids = itertools.count(1)
        self._articles: dict[int, Article] = {}
        self._cached_articles: Cache[tuple[int, str], Article] = Cache(ttl, clock)
        self._cached_pages: Cache[tuple[Listing, str], ArticlePage] = Cache(ttl, clock)
        for name in ("stale-read", "stale-list"):
            faults.when_switched_off(name, self.empty_cache)
        for title, body, status in seeds:
            self.create(title, body, status)

    def find(self, id: int) -> Article:
        """The article as it is now, whatever the cache holds."""
        if id not in self._articles:
            raise NotFound(id)
        return self._articles[id]

    def read(self, id: int, url: str = "") -> CacheRead[Article]:
        return self._cached_articles.read((id, url), lambda: self.find(id))

    def page(self, listing: Listing, url: str = "") -> CacheRead[ArticlePage]:
        return self._cached_pages.read((listing, url), lambda: self._select(listing))

    def published(self) -> list[Article]:
        """What is published now, whatever the cache holds."""
        return [article for article in self._articles.values() if article.status == "published"]

    def create(self, title: str, body: str = "", status: Status | None = None) -> Article:
        if len(self._articles) >= MAX_ARTICLES:
            raise Full
        if status is None:
            status = "published" if "default-published" in self.faults else "draft"
        return self._save(Article(next(self._ids), title, body, status))

    def update(self, id: int, **changes: Any) -> Article:
        return self._save(replace(self.find(id), **changes))

    def delete(self, id: int) -> None:
        if self._articles.pop(id, None) is None:
            raise NotFound(id)
        self._invalidate(id)

    def empty_cache(self) -> None:
        self._cached_articles.clear()
        self._cached_pages.clear()

    def _select(self, listing: Listing) -> ArticlePage:
        found = [article for article in self._articles.values() if listing.search in article.title]
        end = listing.page * listing.per_page
        return ArticlePage(tuple(found[end - listing.per_page : end]), has_next=end < len(found))

    def _save(self, article: Article) -> Article:
        self._articles[article.id] = article
        self._invalidate(article.id)
        return article

    def _invalidate(self, id: int) -> None:
        if "stale-read" not in self.faults:
            self._cached_articles.invalidate(lambda key: key[0] == id)
        if "stale-list" not in self.faults:
            self._cached_pages.clear()
