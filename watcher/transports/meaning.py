"""What a reply says became of its request, in the same words for every transport."""

from enum import Enum, auto


class Meaning(Enum):
    """What became of a request. A transport needs only the first four."""

    DONE = auto()
    NOT_FOUND = auto()
    REJECTED = auto()
    """It surely changed nothing."""
    UNKNOWN = auto()
    """An error that may have come after the work."""

    CREATED = auto()
    """Done, and the ids in the reply are those of a new object."""
    MOVED = auto()
    """It is to be sent elsewhere. Some servers say so after the work."""
    DENIED = auto()
    """Rejected for its credentials. Asking again could get the account locked."""
    UNSUPPORTED = auto()
    """Rejected, because there is no such operation at that address."""
    THROTTLED = auto()
    """Rejected for coming too often."""
    UNAVAILABLE = auto()
    """The target says that it can do no work now, which a proxy may say after the work."""
    DECLINED = auto()
    """The target answered with an error of its own, which may follow the work."""

    @property
    def is_error(self) -> bool:
        return self not in (Meaning.DONE, Meaning.CREATED, Meaning.MOVED)

    @property
    def is_rejection(self) -> bool:
        return self in (Meaning.REJECTED, Meaning.DENIED, Meaning.UNSUPPORTED, Meaning.THROTTLED)
