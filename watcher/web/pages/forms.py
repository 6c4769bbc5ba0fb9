"""Forms: read by the same rules as the API, done once if sent twice, and confirmed."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.store.database import StoreError
from watcher.web.api import backend_of, number
from watcher.web.entries import MAX_FORM, body_of
from watcher.web.pages.rendering import redirect

_MOST_FIELDS = 20
_LAST_MILLISECOND = 2**48


async def fields_of(request: Request) -> dict[str, str]:
    """The fields of a form, without those that were left empty."""
    text = (await body_of(request, MAX_FORM)).decode(errors="replace")
    try:
        pairs = parse_qsl(text, max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise HTTPException(400, f"no form here has more than {_MOST_FIELDS} fields") from None
    return {name: value.replace("\r\n", "\n") for name, value in pairs if value.strip()}


@dataclass(frozen=True)
class Form:
    """A form as it was sent."""

    typed: Mapping[str, str]
    shown_at: float
    """When its page was made. What has been done just so since then is not done again."""
    news_count: int | None = None
    """The `news_count` of the incident that its page showed."""
    holder: str | None = None
    """Stands for who had that incident."""


async def form_of(request: Request) -> Form:
    typed = await fields_of(request)
    shown, news_count = typed.pop("shown", None), typed.pop("news_count", None)
    holder = typed.pop("holder", None)
    shown_at = number(shown, "shown", _LAST_MILLISECOND) / 1000 if shown else time.time()
    if news_count is None:
        return Form(typed, shown_at, None, holder)
    return Form(
        typed, shown_at, 0 if news_count == "0" else number(news_count, "news_count"), holder
    )


@dataclass(frozen=True)
class Refused:
    """A form that comes back with what was typed into it."""

    form: str
    problem: str
    typed: Mapping[str, str]
    status: int = 400

    @classmethod
    def out_of_date(
        cls, form: str, problem: str, typed: Mapping[str, str] | None = None
    ) -> "Refused":
        """Refuse a form because something has happened since its page was made."""
        return cls(form, problem, typed or {}, HTTPStatus.CONFLICT)

    @property
    def is_out_of_date(self) -> bool:
        return self.status == HTTPStatus.CONFLICT


async def confirm(request: Request, path: str, done: str, anchor: str = "") -> Response:
    """Lead to a page that has caught up with an action, and says so. `done` names the words."""
    with suppress(StoreError):  # the action is committed all the same
        await backend_of(request).refresh()
    return redirect(request, f"{path}?done={done}" + (f"#{anchor}" if anchor else ""))
