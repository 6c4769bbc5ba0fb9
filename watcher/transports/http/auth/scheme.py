"""`AuthScheme`: what one way of authorising requests consists of."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import AfterValidator

from watcher.base.fields import Verbatim
from watcher.base.templates import Values
from watcher.model.evidence import Exchange, Request
from watcher.transports.http.client import HttpClient
from watcher.transports.http.step import check_header_value

S = TypeVar("S")


def _filled(value: str) -> str:
    if not value:
        raise ValueError("is empty; give it a value, or set the variable that it names")
    return value


Credential = Annotated[Verbatim, AfterValidator(check_header_value), AfterValidator(_filled)]


@dataclass(frozen=True)
class Credentials:
    """What a scheme has obtained. One that signs each request overrides `sign` in a subclass."""

    headers: Mapping[str, str] = field(default_factory=dict)
    """With names in lower case. They are secrets, and all that a browser gets."""
    values: Values = field(default_factory=dict)
    """For `{{ name }}` in the target's `headers`."""

    def sign(self, request: Request) -> Request:
        """Sees each request to the target's own origin, with `headers`, also after a redirect."""
        return request


class AuthScheme(ABC, Generic[S]):
    """One key of a target's `auth`, with its value."""

    key: ClassVar[str]
    type_: ClassVar[Any]
    """Of that value."""
    description: ClassVar[str | None] = None
    renews: ClassVar[bool] = False
    """It asks for its credentials, so after a 401 it may ask once more."""
    signs: ClassVar[bool] = False
    """It must see each request, so it cannot authorise a browser."""

    def __init__(self, settings: S) -> None:
        self.settings = settings

    @abstractmethod
    def secrets(self) -> Iterable[str]:
        """The secrets in its settings."""

    @abstractmethod
    async def obtain(
        self, client: HttpClient, seen: list[Exchange], refused: Credentials | None
    ) -> Credentials:
        """Called before a run's first request, and again with those that were `refused`."""

    @property
    def captures(self) -> Collection[str]:
        """The names of the `values` that it obtains."""
        return ()

    def mistakes(self) -> Iterable[str]:
        return ()
