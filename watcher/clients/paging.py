"""Finding the request for the next page of a listing."""

from dataclasses import replace
from urllib.parse import urljoin

from watcher.clients.courier import can_be_sent
from watcher.clients.failures import Stopped
from watcher.core import requests
from watcher.core.captures import read
from watcher.core.evidence import NOT_JSON, Reply, Request
from watcher.core.reasons import Reason
from watcher.core.steps import Paginate
from watcher.core.templates import Unusable, Values, as_text, is_identifier
from watcher.core.verdict import shown


def next_page(
    paging: Paginate, request: Request, url: str, reply: Reply, values: Values
) -> Request | None:
    """None after the last page. `url` is where the reply came from, after any redirects."""
    if paging.next.json_ and reply.json is NOT_JSON:
        raise Stopped(Reason.EXPECTATION_FAILED, f"a page is not JSON: {shown(reply.text)}")
    found = read(paging.next, reply, values)
    if not found or (len(found) == 1 and (found[0] is False or found[0] in (None, ""))):
        return None
    if len(found) > 1 or not is_identifier(found[0]):
        raise Unusable(f"paginate.next gave {shown(found)}; it must select one URL or cursor")
    reference = as_text(found[0])
    if paging.param:
        return replace(request, url=requests.with_parameter(request.url, paging.param, reference))
    if "/" not in reference and "?" not in reference:
        message = f"the next page is {shown(reference)}, which is no URL"
        raise Unusable(f"{message}; for a cursor, set paginate.param")
    try:
        following = requests.moved(request, urljoin(url, reference))
    except ValueError:
        following = None
    if not following or not can_be_sent(following.url):
        message = f"the next page is {shown(reference)} (expected an http or https URL)"
        raise Stopped(Reason.EXPECTATION_FAILED, message)
    return following
