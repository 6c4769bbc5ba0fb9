"""A stand-in for a pager: it takes the messages of a `json://` recipient, and shows them."""

from collections import deque

from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from watcher.demo.bodies import problems_in, read_body


class _Page(BaseModel):
    title: str
    message: str


def route() -> Route:
    pages: deque[_Page] = deque(maxlen=100)

    async def pager(request: Request) -> Response:
        if request.method == "POST":
            try:
                pages.append(_Page.model_validate_json(await read_body(request)))
            except ValidationError as error:
                raise HTTPException(422, problems_in(error)) from None
        if not pages:
            raise HTTPException(404, "no one has been paged yet")
        return PlainTextResponse("\n".join(f"{each.title}\n{each.message}\n" for each in pages))

    return Route("/pager", pager, methods=["GET", "POST"])
