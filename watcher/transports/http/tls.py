"""TLS contexts, shared because each takes tens of milliseconds to make, and certificates seen."""

import ssl
from functools import lru_cache
from pathlib import Path

import httpx

from watcher.transports.http.connection import Tls

UNUSED = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
"""For plain HTTP, where httpx would otherwise load every CA."""


def context_for(tls: Tls, *, identify: bool, also_public: bool = False) -> ssl.SSLContext:
    """With `identify`, it presents the client certificate. Renewed files are picked up."""
    files = (tls.ca, tls.cert, tls.key) if identify else (tls.ca, None, None)
    changed = tuple(file.stat().st_mtime_ns for file in files if file)
    return _context(tls.verify, also_public or not tls.ca, *files, changed)


@lru_cache(maxsize=256)
def _context(
    verify: bool,
    public: bool,
    ca: Path | None,
    cert: Path | None,
    key: Path | None,
    _changed: tuple[int, ...],
) -> ssl.SSLContext:
    if verify and not public:
        context = ssl.create_default_context(cafile=ca)
    else:
        context = httpx.create_ssl_context(verify=verify)
        if verify:
            context.load_default_certs()
        if verify and ca:
            context.load_verify_locations(ca)
    # From 3.13 on, Python would refuse a CA that `openssl req -x509` made: it has no key usage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if cert:
        # With no password given, OpenSSL would ask for one on the terminal, and wait.
        context.load_cert_chain(cert, key, password="")
    return context


def expiry(connection: ssl.SSLObject) -> float | None:
    """When the peer's certificate ends, whether or not it was verified."""
    if parsed := connection.getpeercert():
        return ssl.cert_time_to_seconds(str(parsed["notAfter"]))
    from cryptography import x509

    try:
        der = connection.getpeercert(True) or b""
        return x509.load_der_x509_certificate(der).not_valid_after_utc.timestamp()
    except ValueError:
        return None
