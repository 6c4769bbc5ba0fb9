"""What a reply's headers say of a cache in front of the target, and how to read past one."""

import re

from watcher.kinds.context import unique
from watcher.kinds.cycle.steps import CycleStep
from watcher.model.evidence import Reply, Visit

_REPORT = re.compile(r"(.*-)?cache(-status|-lookup)?")
"""Headers in which a cache says what it did: X-Cache, CF-Cache-Status, Cache-Status and more."""
_HIT = re.compile(r"(?<![a-z=])(hit|stale|updating)(?![a-z])", re.IGNORECASE)


def sign_of_a_cache(visit: Visit) -> str | None:
    """The name of a header that only a cache adds."""
    names = (name for reply in visit.replies for name, _ in reply.headers)
    return next((n for n in names if n in ("age", "x-varnish") or _REPORT.fullmatch(n)), None)


def is_cached(visit: Visit) -> bool:
    """Whether a cache says that it answered from its own copy."""
    return any(map(_is_a_hit, visit.replies))


def _is_a_hit(reply: Reply) -> bool:
    if re.match(r"0*[1-9]", reply.header("age") or ""):
        return True
    # Varnish adds the number of the request that filled its copy.
    return any(
        len(value.split()) > 1 if name == "x-varnish" else _HIT.search(value)
        for name, value in reply.headers
        if name == "x-varnish" or _REPORT.fullmatch(name)
    )


def revalidating(read: CycleStep) -> CycleStep:
    """The same read, asking any cache to go to the target."""
    return read.model_copy(update=read.transport.revalidating(read))


def past_caches(read: CycleStep) -> CycleStep | None:
    """The read at a URL that no cache has seen. None if it is not one that caches keep."""
    changed = read.transport.past_caches(read, unique(""))
    return read.model_copy(update=changed) if changed else None
