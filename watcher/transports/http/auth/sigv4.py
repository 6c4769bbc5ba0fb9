"""`sigv4`: each request signed as AWS asks, which S3 and its look-alikes do too."""

import hashlib
import hmac
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Annotated
from urllib.parse import quote, unquote_to_bytes

import httpx
from pydantic import AfterValidator, Field

from watcher.base.fields import Settings, Verbatim
from watcher.base.templates import Unusable
from watcher.model.evidence import Request
from watcher.transports.http.auth.scheme import AuthScheme, Credential, Credentials
from watcher.transports.http.step import check_header_value

_ALGORITHM = "AWS4-HMAC-SHA256"
_SIGNED = ("host", "content-type", "content-md5", "range")
"""And those that begin with x-amz-. A proxy may change any other."""
_Name = Annotated[Verbatim, Field(pattern=r"^[A-Za-z0-9_-]+$")]


class SigV4(Settings):
    access_key: Credential
    secret_key: Credential
    session_token: Annotated[Verbatim, AfterValidator(check_header_value)] | None = None
    region: _Name
    service: _Name = Field(description="Such as s3, execute-api or es.")


def signed(request: Request, keys: SigV4, now: datetime) -> Request:
    url, service = httpx.URL(request.url), keys.service.lower()
    path, _, query = url.raw_path.decode().partition("?")
    digest, stamp = hashlib.sha256(request.body).hexdigest(), f"{now:%Y%m%dT%H%M%SZ}"
    headers = {"host": url.netloc.decode(), **dict(request.headers), "x-amz-date": stamp}
    if keys.session_token:
        headers["x-amz-security-token"] = keys.session_token
    if service.startswith("s3") or service == "aoss":
        digest = headers.setdefault("x-amz-content-sha256", digest)
    if service.startswith("s3"):
        # Servers differ on whether they sign the path as it came, so it is sent as it is signed.
        path = "/".join(map(_escaped, path.split("/")))
        url = url.copy_with(raw_path=f"{path}?{query}".removesuffix("?").encode())
    else:
        kept = "/".join(filter(None, path.split("/")))
        path = quote(f"/{kept}/" if kept and path.endswith("/") else f"/{kept}")
    pairs = (each.replace("+", " ").partition("=") for each in query.split("&") if each)
    names = sorted(name for name in headers if name in _SIGNED or name.startswith("x-amz-"))
    canonical = [
        request.method,
        path,
        "&".join(map("=".join, sorted((_escaped(k), _escaped(v)) for k, _, v in pairs))),
        "".join(f"{name}:{' '.join(headers[name].split())}\n" for name in names),
        ";".join(names),
        digest,
    ]
    scope = [stamp[:8], keys.region, service, "aws4_request"]
    summed = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{keys.secret_key}".encode()
    for part in (*scope, "\n".join([_ALGORITHM, stamp, "/".join(scope), summed])):
        key = hmac.digest(key, part.encode(), "sha256")
    headers["authorization"] = (
        f"{_ALGORITHM} Credential={'/'.join([keys.access_key, *scope])}, "
        f"SignedHeaders={';'.join(names)}, Signature={key.hex()}"
    )
    return replace(request, url=str(url), headers=tuple(headers.items()))


def _escaped(part: str) -> str:
    return quote(unquote_to_bytes(part), safe="")


@dataclass(frozen=True, kw_only=True)
class _Signing(Credentials):
    keys: SigV4

    def sign(self, request: Request) -> Request:
        if "authorization" in dict(request.headers):
            return request  # the step's own
        try:
            return signed(request, self.keys, datetime.now(UTC))
        except (ValueError, httpx.InvalidURL) as error:
            raise Unusable(f"the request cannot be signed: {error}") from None


class SigV4Scheme(AuthScheme[SigV4]):
    key, type_, signs = "sigv4", SigV4, True

    def secrets(self) -> Iterable[str]:
        return filter(None, [self.settings.secret_key, self.settings.session_token])

    async def obtain(self, *_: object) -> Credentials:
        return _Signing(keys=self.settings)
