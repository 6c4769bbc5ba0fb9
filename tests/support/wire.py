"""What lies under HTTP, on loopback: raw replies, certificates, and a proxy."""

import select
import socket
import ssl
from datetime import UTC, datetime, timedelta

import trustme

from tests.support.servers import HANG_UP


def raw(data):
    """A script that writes these bytes and hangs up."""

    def script(seen):
        seen.socket.sendall(data)
        return HANG_UP

    return script


def until_hung_up(seen):
    """A script that says nothing more until the client has gone."""
    select.select([seen.socket], [], [], 60)
    return HANG_UP


def tunnel(seen):
    """A script that answers CONNECT as a proxy does, for loopback only."""
    with socket.create_connection(("127.0.0.1", int(seen.target.rpartition(":")[2]))) as far:
        seen.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        other = {far: seen.socket, seen.socket: far}
        while ready := select.select(list(other), [], [], 60)[0]:
            if not (data := ready[0].recv(65536)):
                break
            other[ready[0]].sendall(data)
    return HANG_UP


class Authority:
    """A private CA. `trusted` and `identified` are a target's `tls` settings."""

    def __init__(self, folder):
        self._ca = trustme.CA()
        self._ca.cert_pem.write_to_path(folder / "ca.pem")
        client = self._ca.issue_cert("watcher.test")
        client.cert_chain_pems[0].write_to_path(folder / "client.pem")
        client.private_key_pem.write_to_path(folder / "client.key")
        self.trusted = {"ca": "ca.pem"}
        self.identified = self.trusted | {"cert": "client.pem", "key": "client.key"}

    def write_server(self, file, host="127.0.0.1"):
        """A key and its certificate, for a program."""
        self._ca.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(file)

    def context(self, host="127.0.0.1", *, days=90, clients=ssl.CERT_NONE):
        """For a server."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        ends = datetime.now(UTC) + timedelta(days=days)
        self._ca.issue_cert(host, not_after=ends).configure_cert(context)
        self._ca.configure_trust(context)
        context.verify_mode = clients
        return context
