"""The bytes behind an image or a video on the page."""

import base64
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote_to_bytes

from playwright.async_api import Page

from watcher.checks.statuses import describe_status
from watcher.kinds.chat_page.settings import ChatProbe
from watcher.kinds.context import Context
from watcher.kinds.llm.settings import MEDIA_BODY
from watcher.model.evidence import Request, Role
from watcher.model.reasons import Reason
from watcher.transports.browser.scripts import with_dom
from watcher.transports.failures import Stopped
from watcher.transports.settings import Target

# A page may have revoked its blob, or may forbid fetching it, while the picture is still shown.
_BLOB = with_dom("""async ([source, limit]) => {
    let blob = await fetch(source).then(reply => reply.blob(), () => null);
    const image = [...drawn(document.body)]
        .find(each => each.currentSrc === source && each.naturalWidth);
    if (!blob && image) {
        const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight);
        canvas.getContext("2d").drawImage(image, 0, 0);
        blob = await canvas.convertToBlob();
    }
    if (!blob || blob.size > limit) return blob?.size ?? null;
    const reader = new FileReader();
    await new Promise(done => { reader.onloadend = done; reader.readAsDataURL(blob); });
    return reader.result;
}""")


class MediaFetcher:
    """Fetches each of a page's images and videos once."""

    def __init__(self, page: Page, probe: ChatProbe, target: Target, context: Context) -> None:
        self._page, self._probe, self._context = page, probe, context
        self._target = target.model_copy(update={"max_body": MEDIA_BODY})
        self._fetched: dict[str, bytes] = {}

    async def bytes_of(self, source: str) -> bytes:
        """The bytes behind a `src`. Raises Stopped when they cannot be had."""
        if source not in self._fetched:
            url = await self._blob(source) if source.startswith("blob:") else source
            content = _data(url) if url.startswith("data:") else await self._download(url)
            self._fetched[source] = content
        return self._fetched[source]

    async def still_available(self, sources: Iterable[str]) -> tuple[bytes, ...]:
        """The bytes of those earlier results that have not expired."""
        found = []
        for source in dict.fromkeys(sources):
            with suppress(Stopped):
                found.append(await self.bytes_of(source))
        return tuple(found)

    async def _blob(self, source: str) -> str:
        found = await self._page.evaluate(_BLOB, [source, MEDIA_BODY])
        if found is None:
            why = "its blob is a stream, or has been revoked"
            raise Stopped(Reason.PROBE_ERROR, f"the media cannot be read from the page: {why}")
        if not isinstance(found, str):
            message = f"the media has {found:,} bytes, over the limit of {MEDIA_BODY:,}"
            raise Stopped(Reason.TOO_LARGE, message)
        return found

    async def _download(self, url: str) -> bytes:
        """With the browser's cookies for that URL, but under the watcher's deadline and cap."""
        cookies = await self._page.context.cookies(url)
        agent, origin = await self._page.evaluate("[navigator.userAgent, location.origin]")
        headers = {"user-agent": agent, "referer": f"{origin}/"}
        if cookies:
            headers["cookie"] = "; ".join(f"{each['name']}={each['value']}" for each in cookies)
        request = Request("GET", url, tuple(headers.items()))
        visit = await self._context.send(
            self._probe, self._target, "media", request, {}, role=Role.LISTED
        )
        if failure := visit.failure:
            raise Stopped.by(failure, "the media could not be downloaded: ")
        if not (reply := visit.replies[-1]).ok:
            raise Stopped(Reason.MEDIA_INVALID, f"the media's URL gave {describe_status(reply)}")
        return reply.body


def _data(url: str) -> bytes:
    kind, _, payload = url.partition(",")
    raw = unquote_to_bytes(payload)
    try:
        return base64.b64decode(raw + b"==") if kind.endswith("base64") else raw
    except ValueError:
        return raw  # the judge says that it does not decode
