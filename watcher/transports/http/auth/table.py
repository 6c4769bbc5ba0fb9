"""Every auth scheme, and the `auth` setting that has a key for each."""

from typing import TYPE_CHECKING, Any, Optional, Self

from pydantic import Field, create_model, model_validator

from watcher.base.fields import Settings
from watcher.transports.http.auth.fixed import BasicScheme, BearerScheme
from watcher.transports.http.auth.login import LoginScheme
from watcher.transports.http.auth.oauth2 import OAuth2Scheme
from watcher.transports.http.auth.scheme import AuthScheme
from watcher.transports.http.auth.sigv4 import SigV4Scheme

SCHEMES: list[type[AuthScheme[Any]]] = [
    BearerScheme,
    BasicScheme,
    OAuth2Scheme,
    SigV4Scheme,
    LoginScheme,
]

if TYPE_CHECKING:
    _Keys = Settings
else:
    _fields = {s.key: (Optional[s.type_], Field(None, description=s.description)) for s in SCHEMES}  # noqa: UP045
    _Keys = create_model("_Keys", __base__=Settings, **_fields)


class Auth(_Keys):
    """Exactly one way to authorise requests."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if len(self._given()) != 1:
            *others, last = (each.key for each in SCHEMES)
            raise ValueError(f"give exactly one of {', '.join(others)} and {last}")
        return self

    def _given(self) -> list[AuthScheme[Any]]:
        return [each(value) for each in SCHEMES if (value := getattr(self, each.key)) is not None]

    @property
    def scheme(self) -> AuthScheme[Any]:
        return self._given()[0]
