"""What each HTTP status says became of a request."""

from watcher.transports.meaning import Meaning

_MEANINGS = {
    201: Meaning.CREATED,
    **dict.fromkeys((301, 307, 308), Meaning.MOVED),
    **dict.fromkeys((401, 403), Meaning.DENIED),
    **dict.fromkeys((404, 410), Meaning.NOT_FOUND),
    **dict.fromkeys((405, 501), Meaning.UNSUPPORTED),
    408: Meaning.UNKNOWN,
    429: Meaning.THROTTLED,
    503: Meaning.UNAVAILABLE,
}


def meaning_of(status: int) -> Meaning:
    if status in _MEANINGS:
        return _MEANINGS[status]
    if status < 400:
        return Meaning.DONE
    return Meaning.REJECTED if status < 500 else Meaning.UNKNOWN
