"""`bearer` and `basic`: credentials that are written in the config."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator

from watcher.base.fields import Settings, Verbatim
from watcher.transports.http.auth.scheme import AuthScheme, Credential, Credentials
from watcher.transports.http.request import basic

Password = Annotated[Verbatim, AfterValidator(lambda text: text.rstrip("\r\n"))]


class Basic(Settings):
    username: Password
    password: Password


class BearerScheme(AuthScheme[str]):
    key, type_ = "bearer", Credential

    def secrets(self) -> Iterable[str]:
        return [self.settings]

    async def obtain(self, *_: object) -> Credentials:
        return Credentials({"authorization": f"Bearer {self.settings}"})


class BasicScheme(AuthScheme[Basic]):
    key, type_ = "basic", Basic

    def secrets(self) -> Iterable[str]:
        return [self.settings.password]

    async def obtain(self, *_: object) -> Credentials:
        return Credentials({"authorization": basic(self.settings.username, self.settings.password)})
