"""The route /review, which builds the operations review on demand."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from watcher.reports.review.figures import build
from watcher.reports.review.formats import FORMATS, Form, as_html, content_security_policy, render
from watcher.reports.review.period import BadPeriod, period_of
from watcher.web.api import backend_of

_TYPES = {"html": "text/html", "md": "text/markdown", "json": "application/json"}
_BUILDER = ThreadPoolExecutor(1, "review")
"""One at a time, and on none of the threads that the probes' own reads wait for."""


async def _review(request: Request) -> Response:
    backend, asked, now = backend_of(request), request.query_params, time.time()
    config, form = backend.config, Form(asked.get("since", ""), asked.get("until", ""))
    if (format_ := FORMATS.get(asked.get("format", "").lower() or "html")) is None:
        raise HTTPException(400, "format: choose html, md or json")
    try:
        period = period_of(form.since, form.until, now)
    except BadPeriod as error:
        problem = f"{error.field}: {error}"
        if format_ != "html":
            raise HTTPException(400, problem) from None
        return _answer(as_html(None, None, Form(form.since, form.until, problem)), format_, 400)

    def written() -> str:
        with backend.store.database.reading() as connection:
            review = build(connection, config, period, now)
        return as_html(review, None, form) if format_ == "html" else render(review, format_, None)

    return _answer(await asyncio.get_running_loop().run_in_executor(_BUILDER, written), format_)


def _answer(text: str, format_: str, status: int = 200) -> Response:
    headers = {
        "content-security-policy": f"{content_security_policy()}; frame-ancestors 'none'",
        "x-content-type-options": "nosniff",
        "referrer-policy": "same-origin",
        "cache-control": "no-store",
    }
    return Response(text, status, headers, _TYPES[format_])


ROUTES = [Route("/review", _review)]
