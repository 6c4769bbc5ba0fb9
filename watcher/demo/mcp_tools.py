"""The articles as an agent's tools."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from watcher.demo.collection import Title
from watcher.demo.store import ArticleStore, Listing, Status


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Creation(_Arguments):
    title: Title
    body: str = ""
    status: Status | None = None


class _One(_Arguments):
    id: int


class _Query(_Arguments):
    search: str = ""


class _QueryOfASite(_Query):
    site: str = Field(min_length=1)


@dataclass(frozen=True)
class Tool:
    description: str
    arguments: type[_Arguments]
    perform: Callable[[Any], dict[str, Any]]


class ArticleTools:
    def __init__(self, store: ArticleStore) -> None:
        self._store = store

    def by_name(self) -> dict[str, Tool]:
        query = _QueryOfASite if "changed-tool" in self._store.faults else _Query
        return {
            "create_article": Tool("Write an article.", _Creation, self._create),
            "get_article": Tool("Read an article.", _One, self._get),
            "list_articles": Tool("Find articles by their title.", query, self._list),
            "delete_article": Tool("Delete an article.", _One, self._delete),
        }

    def listing(self) -> list[dict[str, Any]]:
        listed = []
        for name, tool in self.by_name().items():
            schema = tool.arguments.model_json_schema()
            del schema["title"]
            if name == "delete_article" and "hidden-tool" in self._store.faults:
                # What a schema generator makes of a union: the root loses its `type`.
                schema = {"anyOf": [schema]}
            listed.append({"name": name, "description": tool.description, "inputSchema": schema})
        return listed

    def _create(self, new: _Creation) -> dict[str, Any]:
        return asdict(self._store.create(new.title, new.body, new.status))

    def _get(self, one: _One) -> dict[str, Any]:
        return asdict(self._store.read(one.id).value)

    def _list(self, query: _Query) -> dict[str, Any]:
        page = self._store.page(Listing(per_page=1000, search=query.search)).value
        return {"items": [asdict(article) for article in page.items]}

    def _delete(self, one: _One) -> dict[str, Any]:
        self._store.delete(one.id)
        return {} if "bare-delete" in self._store.faults else {"deleted": True, "id": one.id}
