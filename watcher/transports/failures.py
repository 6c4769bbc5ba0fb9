"""The one place where exceptions from the network become reasons."""

import errno
import os
import socket
import ssl
from collections.abc import Iterator
from enum import Enum
from typing import Self

import httpx

from watcher.base.text import clip
from watcher.base.time import spoken
from watcher.model.evidence import Failure
from watcher.model.reasons import Reason, reason_for_status

_OUR_OWN = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS)
STALL_SHARE = 0.2
"""A stall that took this much of a deadline explains a timeout."""


class Stopped(Exception):
    """The visit cannot go on."""

    def __init__(self, reason: Reason, message: str, excused: bool = False) -> None:
        self.failure = Failure(reason, message, excused)

    @classmethod
    def by(cls, failure: Failure, prefix: str = "") -> Self:
        return cls(failure.reason, prefix + failure.message, failure.excused)


class RequestPhase(Enum):
    CONNECTING = "connecting"
    HANDSHAKE = "handshake"
    SENT = "sent"
    ANSWERING = "answering"


def timed_out(phase: RequestPhase, peer: str, timeout: float, stalled: float) -> Failure:
    reason, seen = {
        RequestPhase.CONNECTING: (Reason.CONNECT_FAILED, f"no connection to {peer}"),
        RequestPhase.HANDSHAKE: (Reason.TLS_FAILED, f"no TLS handshake with {peer}"),
        RequestPhase.SENT: (Reason.TIMEOUT, f"no reply from {peer}"),
        RequestPhase.ANSWERING: (Reason.TIMEOUT, f"the reply from {peer} began but did not end"),
    }[phase]
    return Failure(reason, f"{seen} within {spoken(timeout)}", stalled >= STALL_SHARE * timeout)


def translate(error: Exception, phase: RequestPhase, peer: str) -> Failure:
    chain = list(_chain(error))
    detail = clip(next((text for each in reversed(chain) if (text := _said(each))), repr(error)))
    if any(isinstance(each, OSError) and each.errno in _OUR_OWN for each in chain):
        return Failure(Reason.PROBE_ERROR, f"the watcher ran out of resources: {detail}")
    if isinstance(error, httpx.LocalProtocolError | httpx.UnsupportedProtocol):
        return Failure(Reason.PROBE_ERROR, f"the request cannot be sent as it is: {detail}")
    if any(isinstance(each, socket.gaierror) for each in chain):
        return Failure(Reason.DNS_FAILED, f"the name in {peer} did not resolve: {detail}")
    if isinstance(error, httpx.ProxyError):
        refused = str(error).startswith("407")
        reason = reason_for_status(407) if refused else Reason.CONNECT_FAILED
        return Failure(reason, f"the proxy gave no tunnel to {peer}: {detail}")
    if phase is RequestPhase.HANDSHAKE or any(map(_is_tls_refusal, chain)):
        return Failure(Reason.TLS_FAILED, f"TLS with {peer} failed: {detail}")
    if phase is RequestPhase.CONNECTING:
        return Failure(Reason.CONNECT_FAILED, f"could not connect to {peer}: {detail}")
    hung_up = "disconnected" in str(error) or "closed connection" in str(error)
    if isinstance(error, httpx.RemoteProtocolError) and not hung_up:
        return Failure(Reason.UNCLASSIFIED, f"the reply from {peer} is not valid HTTP: {detail}")
    when = "before any reply" if phase is RequestPhase.SENT else "in the middle of its reply"
    return Failure(Reason.CONNECTION_LOST, f"{peer} dropped the connection {when}: {detail}")


def _is_tls_refusal(error: BaseException) -> bool:
    """Under TLS 1.3, a client certificate is refused only after the request has left."""
    return isinstance(error, ssl.SSLError) and "ALERT" in str(error).upper()


def _said(error: BaseException) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message
    if isinstance(error, ssl.SSLWantReadError | BaseExceptionGroup):
        return ""
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno).lower()
    return str(error)


def _chain(error: BaseException | None, depth: int = 10) -> Iterator[BaseException]:
    if error is None or not depth:
        return
    yield error
    inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
    yield from _chain(inner or error.__cause__ or error.__context__, depth - 1)
