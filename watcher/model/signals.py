"""Signals: what a job tells the watcher, and when the watcher was there to hear it."""

from dataclasses import dataclass
from enum import StrEnum

from watcher.model.evidence import Body


class Event(StrEnum):
    SUCCESS = "success"
    FAIL = "fail"
    START = "start"
    LOG = "log"


@dataclass(frozen=True)
class Signal:
    """A ping, or a file that was modified."""

    at: float
    event: Event = Event.SUCCESS
    number: int = 0
    """Pings are numbered in the order in which they were stored."""
    exit_status: int | None = None
    rid: str | None = None
    file: str | None = None
    body: Body = b""
    unread: str | None = None
    """Why a file's content, or the whole of a ping's body, is not here."""


@dataclass(frozen=True)
class Stretch:
    """A time in which a daemon listened."""

    began_at: float
    ended_at: float


@dataclass(frozen=True)
class Heard:
    """A job's new pings, and when a daemon was there to hear them."""

    until: float
    """Every ping up to this time that is not here has been read before."""
    pings: tuple[Signal, ...]
    listened: tuple[Stretch, ...]
    more: bool = False
    """Later pings may be waiting."""
