"""Building the review that a request asks for."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import Request

from watcher.reports.review.figures import Review, build
from watcher.reports.review.period import BadPeriod, Period, period_of, whole_days
from watcher.settings.label_filter import EVERY_PROBE, LabelFilter
from watcher.web.api import backend_of
from watcher.web.team_filter import team_of

T = TypeVar("T")
_BUILDER = ThreadPoolExecutor(1, "review")
"""Reviews are built one at a time, and on none of the threads that the probes' reads wait for."""


def period_query(request: Request) -> dict[str, str]:
    """Return the parts of the query that choose the period."""
    query = request.query_params
    return {key: query[key] for key in ("since", "until", "first", "last") if query.get(key)}


def asked_period(request: Request, asked: dict[str, str] | None = None) -> Period:
    """Return the period in `asked`, or else in the query. A wrong one is answered with 400."""
    asked, now = asked or period_query(request), time.time()
    try:
        if "first" in asked or "last" in asked:
            return whole_days(asked.get("first", ""), asked.get("last", ""), now)
        return period_of(asked.get("since"), asked.get("until"), now)
    except BadPeriod as error:
        raise HTTPException(400, f"{error.field}: {error}") from None


def team_labels(request: Request) -> LabelFilter:
    """Return the request's label filter. One that fits no probe is answered with 400."""
    return team.labels if (team := team_of(request)) else EVERY_PROBE


async def built(request: Request, period: Period, use: Callable[[Review], T]) -> T:
    """Build the review for the request's team, and return what `use` makes of it."""
    backend, team, now = backend_of(request), team_labels(request), time.time()

    config = backend.config

    def work() -> T:
        with backend.store.database.reading() as connection:
            review = build(connection, config, period, now, team, served=True)
        return use(review)

    return await asyncio.get_running_loop().run_in_executor(_BUILDER, work)
