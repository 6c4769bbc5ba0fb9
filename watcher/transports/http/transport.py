"""The HTTP transport: a step with `url`, over all its pages."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from urllib.parse import parse_qsl

import httpx

from watcher.base.fields import Location
from watcher.base.templates import Unusable, names_in
from watcher.base.urls import origin
from watcher.checks.expect import Expect
from watcher.checks.s3_errors import s3_error_in
from watcher.model.evidence import Reply, Request, Visit, as_address, location_in
from watcher.model.reasons import Reason
from watcher.transports.base import Aim, Keys, Verb
from watcher.transports.failures import Stopped
from watcher.transports.http.addresses import Lookups
from watcher.transports.http.auth.authorisation import Authorisation
from watcher.transports.http.curl_options import ascii_host
from watcher.transports.http.pagination import next_page
from watcher.transports.http.redirects import Pin
from watcher.transports.http.request import build
from watcher.transports.http.step import SAFE_METHODS, HttpStep
from watcher.transports.http.streams import advice_on_open_streams, joined, may_be_streamed
from watcher.transports.http.target import HttpTarget
from watcher.transports.http.web import WebTransport
from watcher.transports.id_fields import ID_FIELDS, sends_marker_as
from watcher.transports.session import Draft, Session

_VERBS = {"GET": Verb.FETCH, "PUT": Verb.CHANGE, "PATCH": Verb.CHANGE, "DELETE": Verb.REMOVE}
"""A POST may be anything, even a search."""


class HttpTransport(WebTransport[HttpStep]):
    key, step, options = "url", HttpStep, ("read_only", "paginate")

    def is_safe(self, step: HttpStep) -> bool:
        return step.read_only or step.method in SAFE_METHODS

    def request(self, step: HttpStep, target: HttpTarget, draft: Draft) -> Request:
        return build(step, target.base_url, draft.values, draft.links)

    async def perform(self, step: HttpStep, draft: Draft, session: Session[HttpTarget]) -> None:
        request, seen, asked = self.request(step, session.target, draft), draft.seen, set()
        server = draft.server
        if self.is_spread(step) and not server:  # a clean-up asks only one
            server = (await self.servers(step, draft, session))[0]
        pin = None
        if location := location_in(server):
            pin = Pin(origin(request.url), proxy=session.locations[location].proxy)
        elif server:
            pin = Pin(origin(request.url), server)
        for page in range(1, step.requests + 1):
            asked.add(request.url)
            with advice_on_open_streams(seen):
                reply = await session.open(Authorisation).send(request, step.expect, seen, pin)
            if seen[-1].request.method not in SAFE_METHODS and (failed := _failed_in_s3(reply)):
                seen[-1] = replace(seen[-1], reply=failed)
                return
            if step.stream is not False and may_be_streamed(reply, step.stream):
                reply = joined(reply, step.stream, draft.values)
                seen[-1] = replace(seen[-1], reply=reply)
            if not step.paginate or not reply.ok:
                return
            following = next_page(step.paginate, request, seen[-1].request.url, reply, draft.values)
            if following is None:
                return
            # A read may repeat, since a scrolling cursor keeps its name. A write never does.
            if not step.is_safe and following.url in asked:
                message = f"page {page} leads back to a {step.method} that was already sent"
                raise Stopped(Reason.EXPECTATION_FAILED, f"{message} (expected a new page)")
            request = following
        message = f"there are more than {step.requests} pages; narrow the query or raise max_pages"
        raise Stopped(Reason.TOO_LARGE, message)

    def is_spread(self, step: HttpStep) -> bool:
        return bool(step.addresses or step.from_)

    async def servers(
        self, step: HttpStep, draft: Draft, session: Session[HttpTarget]
    ) -> list[str]:
        if step.from_:
            return [as_address(location) for location in step.locations]
        if isinstance(step.addresses, list):
            return step.addresses
        try:
            host = ascii_host(self.request(step, session.target, draft).url)
        except (ValueError, httpx.InvalidURL) as error:
            raise Unusable(f"the request cannot be built: {error}") from None
        return await session.open(Lookups).servers(host)

    async def send(self, request: Request, draft: Draft, session: Session[HttpTarget]) -> Visit:
        """For a kind that builds its own requests."""
        sending = session.open(Authorisation).send(request, Expect(), draft.seen)
        return await session.record(draft, sending)

    def mistakes(self, step: HttpStep) -> Iterable[tuple[Location, str]]:
        yield from super().mistakes(step)
        form = "files" if step.files else "form"  # the fields of `form` go along with the files
        given = [key for key in (form, "body") if getattr(step, key) is not None]
        if step.files and "content-type" in map(str.lower, step.headers):
            yield ("headers",), "the watcher sets the Content-Type for `files`; remove that header"
        if step.has_json:
            given.append("json")
        if step.read_only and self.verb(step) in (Verb.CHANGE, Verb.REMOVE):
            yield ("read_only",), f"a {step.method} is never a read; remove it"
        if len(given) > 1:
            yield (given[0],), f"a request has one body; keep one of {' and '.join(given)}"
        if given and "method" not in step.model_fields_set:
            yield (given[0],), "a request with a body needs its method; add `method: POST`"
        advice = "remove it or, if this only reads, add `read_only: true`"
        if step.addresses and not self.is_safe(step):
            yield ("addresses",), f"would send a write to each server; {advice}"
        if step.from_ and not self.is_safe(step):
            yield ("from",), f"would send a write from each location; {advice}"
        if step.from_ and step.addresses:
            yield ("from",), "each location's proxy chooses the server; remove this, or `addresses`"

    def target_mistakes(
        self, step: HttpStep, target: HttpTarget, links: Collection[str]
    ) -> Iterable[str]:
        yield from super().target_mistakes(step, target, links)
        if step.addresses and target.proxy:
            yield "its target's `proxy` chooses the server; remove that, or `addresses`"

    def write_mistakes(self, step: HttpStep, name: str) -> Iterable[str]:
        if "method" not in step.model_fields_set:
            yield "would be sent as a GET; add its `method`"

    def aim(self, step: HttpStep, ids: Collection[str]) -> Aim:
        names = set(ids) or {"marker"}
        if names.intersection(names_in(self.path(step))):
            return Aim.ONE_OBJECT
        if step.method in ("PUT", "PATCH", "DELETE") and names.intersection(self.url_names(step)):
            return Aim.QUERY
        # A server may ignore the body of a DELETE, and apply that of a PATCH to every object.
        if step.method in ("PATCH", "DELETE"):
            return Aim.UNCHECKABLE
        query = dict(parse_qsl((step.url or "").partition("?")[2]))
        if ids or sends_marker_as([step.json_, step.form, step.query, query], ID_FIELDS):
            return Aim.ONE_OBJECT
        return Aim.UNCHECKABLE

    def verb(self, step: HttpStep) -> Verb:
        return _VERBS.get(step.method, Verb.OTHER)

    def read_at(self, step: HttpStep, folder: str | None = None) -> Keys | None:
        place = {"url": step.url, "query": step.query} if folder is None else {"url": folder}
        return {"target": step.target, "headers": step.headers, "auth": step.auth, **place}

    def past_caches(self, read: HttpStep, nonce: str) -> Keys | None:
        return super().past_caches(read, nonce) if read.method in ("GET", "HEAD") else None


def _failed_in_s3(reply: Reply) -> Reply | None:
    """S3 sends the 200 of a copy or a multipart upload early, and any error in the body."""
    error = s3_error_in(reply) if reply.ok and reply.header("x-amz-request-id") else None
    return error and replace(reply, is_error=True, reason=error.reason or Reason.SERVER_ERROR)


HTTP = HttpTransport()
