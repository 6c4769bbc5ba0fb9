"""Looking at a page again and again, through its navigations."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from playwright.async_api import Error

T = TypeVar("T")
PAUSE = 0.15


def is_navigating(error: Error) -> bool:
    return "context was destroyed" in error.message or "navigat" in error.message.partition("\n")[0]


async def poll_until(look: Callable[[], Awaitable[T]], seconds: float) -> T | None:
    """The first true value. The last look begins after the time is up, so a stall hides nothing."""
    clock = asyncio.get_running_loop().time
    give_up = clock() + seconds
    while True:
        last = clock() >= give_up
        try:
            if value := await look():
                return value
        except Error as error:
            if not is_navigating(error):
                raise
        if last:
            return None
        await asyncio.sleep(PAUSE)
