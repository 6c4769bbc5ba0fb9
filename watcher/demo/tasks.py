"""A list of tasks, and an agent that adds one when it is asked to."""

from collections.abc import Callable

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from watcher.demo.bodies import read_body
from watcher.demo.collection import Collection, Creation
from watcher.demo.faults import Faults
from watcher.demo.store import ArticleStore


class _Instruction(BaseModel):
    message: str


class Tasks(Collection):
    def __init__(self, faults: Faults, clock: Callable[[], float]) -> None:
        super().__init__(ArticleStore((), faults=faults, ttl=0, clock=clock))
        self._faults = faults

    def agent_route(self, path: str) -> Route:
        return self._route(path, POST=self._instruct)

    async def _instruct(self, request: Request) -> Response:
        message = _Instruction.model_validate_json(await read_body(request)).message
        title = message.partition("title:")[2].strip()
        if not title:
            return JSONResponse({"answer": 'To add a task, end your message with "title: TEXT".'})
        task = Creation(title=title)
        if "agent-writes-nothing" not in self._faults:
            self._store.create(task.title)
        return JSONResponse({"answer": "Done! I have added the task."})
