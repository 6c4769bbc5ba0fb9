"""`Transport`: all that the watcher must know of one sort of step."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from enum import Enum, auto
from typing import Any, ClassVar, Generic, TypeVar

from watcher.base.fields import Location
from watcher.base.templates import Values, as_text
from watcher.model.evidence import Reply, Request
from watcher.settings.step import BaseStep
from watcher.settings.target import BaseTarget
from watcher.transports.meaning import Meaning
from watcher.transports.session import Draft, Session

S = TypeVar("S", bound=BaseStep)
T = TypeVar("T", bound=BaseTarget)
Keys = dict[str, Any]
"""Some keys of a step, with their values."""


class Verb(Enum):
    """What a step does to the object at its `path`, whatever the target is."""

    FETCH = auto()
    CHANGE = auto()
    REMOVE = auto()
    OTHER = auto()


class Aim(Enum):
    """How a cycle's update or delete says which object it is for."""

    ONE_OBJECT = auto()
    """It names one object: by a path, a key, an id or a statement that the transport guards."""
    QUERY = auto()
    """It has a filter in its URL's query, which a read of the same URL can test."""
    UNCHECKABLE = auto()
    """It has some other filter, which the server might ignore."""


class Transport(ABC, Generic[S, T]):
    """One row of `table.TRANSPORTS`. Only `perform` and `servers` do I/O.

    What is abstract here has no default that is safe for every transport.
    """

    key: ClassVar[str]
    """The key that makes a step one of its own, such as `url`."""
    step: type[S]
    """Its keys of a step, each with a default."""
    target: type[T]
    """Its keys of a target, each with a default."""
    options: ClassVar[Collection[str]] = ()
    """Those of `read_only` and `paginate` that it obeys. The others are refused."""
    envelope: ClassVar[Collection[str]] = ()
    """Its keys of a step that do not say which object is meant, such as `headers`."""
    error: ClassVar[Reply] = Reply(body=b"internal error", is_error=True)
    """A reply with an unrelated error, for the self-test."""
    not_found: ClassVar[Reply | None] = None
    """One that means NOT_FOUND, for the same."""
    place: ClassVar[Collection[str]] = ()
    """Its keys of a step, besides `key`, that say where a write goes."""
    logs_in: ClassVar[bool] = False
    """A write of its own that looks like a login is one, which a sweep sends again."""
    has_no_proxy: ClassVar[bool] = False
    """A reply that is no error is the system's own, and no page from in front of it."""
    guards_writes: ClassVar[bool] = False
    """It checks for the marker itself, in the same transaction as a cycle's update or delete."""
    may_get_notices: ClassVar[bool] = False
    """A successful reply in text may be a maintenance notice, and not the target's answer."""
    is_filled_by_reads: ClassVar[bool] = False
    """Behind another system, it is often a cache that reads of that system fill."""

    @property
    @abstractmethod
    def system(self) -> Collection[str]:
        """Its keys of a target that say which system that is. A debt is paid on no other."""

    @abstractmethod
    def is_safe(self, step: S) -> bool:
        """Whether the step only reads, so that it may be sent again."""

    @abstractmethod
    def meaning(self, reply: Reply) -> Meaning: ...

    @abstractmethod
    def secrets(self, target: T) -> Iterable[str]:
        """The secrets in its keys of a target."""

    @abstractmethod
    def deadlines(self, target: T) -> int:
        """How many timeouts one request can take, with its connecting and logging in."""

    @abstractmethod
    async def perform(self, step: S, draft: Draft, session: Session[T]) -> None:
        """Send the step once, and add each exchange to `draft.seen`. No reply raises Stopped."""

    def mistakes(self, step: S) -> Iterable[tuple[Location, str]]:
        if step.expect.is_error is not None and not self.error.is_error:
            yield ("expect", "is_error"), "is for a step that has no statuses; use `status`"

    def target_mistakes(self, step: S, target: T, links: Collection[str]) -> Iterable[str]:
        if not any(getattr(target, key) for key in self.system):
            yield f"there is no server to call; name a `target` that has `{min(self.system)}`"

    def write_mistakes(self, step: S, name: str) -> Iterable[str]:
        """Why a step cannot be a cycle's `create`, `update` or `delete`."""
        return ()

    def aim(self, step: S, ids: Collection[str]) -> Aim:
        """How a write selects its object by these captured ids or, with none, by the marker."""
        return Aim.ONE_OBJECT

    def is_spread(self, step: S) -> bool:
        """Whether it is a read that goes to each of several `servers`."""
        return False

    async def servers(self, step: S, draft: Draft, session: Session[T]) -> list[str]:
        """Each becomes the `server` of a draft. It raises what `perform` would."""
        return []

    def address(self, step: S, target: T, values: Values, links: Collection[str]) -> str:
        """Where a step goes, for a person who has to look."""
        places = (as_text(value) for key in self.system if (value := getattr(target, key)))
        return f"{as_text(getattr(step, self.key))} of {' '.join(places)}"

    def credentials(self, step: S, target: T) -> Iterable[Any]:
        """What says whose account a step uses. Fields named like passwords are left out later."""
        return self.secrets(target)

    # The rest is for transports whose steps name an object by a URL, or by the like of one. With
    # it, a cycle can read a write's own address, and past caches.

    def path(self, step: S) -> str:
        """Its URL as written, less any query."""
        return ""

    def url_names(self, step: S) -> Iterable[str]:
        """The names in its path and its query."""
        return ()

    def verb(self, step: S) -> Verb:
        return Verb.OTHER

    def read_at(self, step: S, folder: str | None = None) -> Keys | None:
        """A read of the step's own URL, or else of that folder, sent like the step."""
        return None

    def is_a_folder(self, link: str, write: Request, marker: str) -> bool:
        """Whether a captured link leads to where the object was posted, or above."""
        return False

    def is_a_folders_reply(self, reply: Reply) -> bool:
        """Whether a working target could give it to a read of a folder."""
        return reply.ok

    def revalidating(self, read: S) -> Keys:
        """What asks any cache to go to the target. Many caches ignore that."""
        return {}

    def past_caches(self, read: S, nonce: str) -> Keys | None:
        """What gives the read a URL that no cache has seen. None if caches do not keep it."""
        return None
