"""The routes that list the faults and switch them."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from watcher.demo.faults import FAULTS, Faults, UnknownFault


def switch_routes(faults: Faults) -> list[Route]:
    def describe(name: str) -> dict[str, str | bool]:
        return {"name": name, "description": FAULTS[name], "on": name in faults}

    async def show(request: Request) -> Response:
        return JSONResponse([describe(name) for name in FAULTS])

    async def switch(request: Request) -> Response:
        name = request.path_params["name"]
        try:
            faults.switch(name, on=request.method == "PUT")
        except UnknownFault as error:
            raise HTTPException(404, str(error)) from None
        return JSONResponse(describe(name))

    return [Route("/faults", show), Route("/faults/{name}", switch, methods=["PUT", "DELETE"])]
