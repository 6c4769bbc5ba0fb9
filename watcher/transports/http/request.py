"""Building a request from a step: its URL, headers and body."""

import base64
import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from urllib.parse import quote, unquote, urlencode, urljoin, urlsplit

import httpx

from watcher.base.templates import (
    Unusable,
    Values,
    render,
    render_json,
    render_url,
    starts_with_link,
)
from watcher.base.text import storable
from watcher.base.urls import URLS_REMEMBERED, check_url, is_absolute
from watcher.model.evidence import Request
from watcher.transports.http.step import HttpStep, Upload, WebStep, check_header_value

FORM = "application/x-www-form-urlencoded"


def basic(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def render_headers(headers: Mapping[str, str], values: Values) -> dict[str, str]:
    """With names in lower case."""
    try:
        return {k.lower(): check_header_value(render(v, values)) for k, v in headers.items()}
    except ValueError:
        raise Unusable("a captured value holds a line break, so it cannot be a header") from None


def build(step: HttpStep, base_url: str | None, values: Values, links: Collection[str]) -> Request:
    """The request as the step alone describes it, before its target adds credentials."""
    headers: dict[str, str] = {}
    body = ""
    if step.files:
        headers["content-type"], body = _multipart(step.files, step.form or {}, values)
    elif step.has_json:
        headers["content-type"] = "application/json"
        body = json.dumps(render_json(step.json_, values), ensure_ascii=False)
    elif step.form is not None:
        headers["content-type"] = FORM
        body = _encoded(step.form, values)
    elif step.body is not None:
        body = render(step.body, values)
    assert step.url is not None
    bare = bare_request(step, step.url, base_url, values, links)
    headers |= bare.headers
    return Request(
        step.method, bare.url, tuple(headers.items()), body.encode(errors="backslashreplace")
    )


def _multipart(
    files: Mapping[str, Upload], form: Mapping[str, list[str]], values: Values
) -> tuple[str, str]:
    """Return the content type and the body. The same values give the same bytes, as in a retry."""

    def filled(text: str) -> str:
        return storable(render(text, values))

    fields = {filled(name): list(map(filled, many)) for name, many in form.items()}
    parts = {
        filled(field): (filled(file.name), filled(file.content), file.type)
        for field, file in files.items()
    }
    boundary = hashlib.sha256(repr((fields, parts)).encode()).hexdigest()[:32]
    header = {"content-type": f"multipart/form-data; boundary={boundary}"}
    request = httpx.Request("POST", "http://localhost", headers=header, data=fields, files=parts)
    return header["content-type"], request.read().decode()


def bare_request(
    step: WebStep, written: str, base_url: str | None, values: Values, links: Collection[str]
) -> Request:
    """A GET of a URL as it is written, with the step's query and headers."""
    try:
        url = render_url(written, values, links)
        if base_url and not is_absolute(url):
            if starts_with_link(written, links):
                base = urlsplit(base_url)
                url = urljoin(base._replace(path=base.path.rstrip("/") + "/").geturl(), url)
            else:
                url = join_url(base_url, url)
        url = check_url(with_query(url, _encoded(step.query, values)))
    except ValueError as error:
        raise Unusable(f"the URL is {error}") from None
    return with_login(Request("GET", url, tuple(render_headers(step.headers, values).items())))


def with_login(request: Request) -> Request:
    """A user and password in the URL become basic auth."""
    if "@" not in request.url or (parts := urlsplit(request.url)).username is None:
        return request
    login = {"authorization": basic(unquote(parts.username), unquote(parts.password or ""))}
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return replace(request, url=url, headers=tuple((login | dict(request.headers)).items()))


def _encoded(parameters: Mapping[str, list[str]], values: Values) -> str:
    pairs = [(render(k, values), render(v, values)) for k, many in parameters.items() for v in many]
    return urlencode(pairs, quote_via=quote, errors="surrogatepass") if pairs else ""


@lru_cache(maxsize=URLS_REMEMBERED)
def join_url(base_url: str, reference: str) -> str:
    """A path and query under a base URL, which keeps its own path and query."""
    base = urlsplit(base_url)
    path, _, query = reference.partition("#")[0].partition("?")
    path = f"{base.path.rstrip('/')}/{path.removeprefix('/')}" if path else base.path
    return with_query(base._replace(path=path).geturl(), query)


def with_query(url: str, query: str) -> str:
    if not query:
        return url
    parts = urlsplit(url)
    return parts._replace(query=f"{parts.query}&{query}" if parts.query else query).geturl()


def with_parameter(url: str, name: str, value: str) -> str:
    parts = urlsplit(url)
    others = [p for p in parts.query.split("&") if p and unquote(p.partition("=")[0]) != name]
    query = "&".join([*others, urlencode({name: value}, errors="surrogatepass")])
    return parts._replace(query=query).geturl()
