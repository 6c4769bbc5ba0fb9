"""What the benchmarks share: nginx as the target, blackbox_exporter as the peer, and meters."""

import asyncio
import os
import re
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme

from tests.support.programs import eventually, program, started
from tests.support.servers import free_port

BODY = '{"status":"ok","version":"1.2.3","checks":{"database":"up","cache":"up"},"region":"one"}'
_NGINX = """
daemon off;
master_process off;
pid nginx.pid;
worker_rlimit_nofile 16384;
events {{ worker_connections 16000; }}
http {{
  access_log off;
  keepalive_timeout 600s;
  client_body_temp_path unused; proxy_temp_path unused; fastcgi_temp_path unused;
  uwsgi_temp_path unused; scgi_temp_path unused;
  server {{
    listen 127.0.0.1:{plain} backlog=4096;
    listen 127.0.0.1:{secure} ssl backlog=4096;
    ssl_protocols TLSv1.3;
    ssl_certificate server.pem;
    ssl_certificate_key server.pem;
    default_type application/json;
    location / {{ return 200 '{body}'; }}
  }}
}}
"""
_BLACKBOX = """
modules:
  check:
    prober: http
    http:
      preferred_ip_protocol: ip4
      fail_if_body_not_matches_regexp: ['"status":"ok"']
      tls_config: {{ca_file: {ca}}}
"""


@dataclass(frozen=True)
class Target:
    http: str
    https: str
    ca: Path


def _listening(process, port, log):
    def answers():
        assert process.poll() is None, log.read_text()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    eventually(answers)


@contextmanager
def nginx(folder):
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    issued.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    plain, secure = free_port(), free_port()
    (folder / "nginx.conf").write_text(_NGINX.format(plain=plain, secure=secure, body=BODY))
    command = [program("nginx", "nginx-light"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with started(command, folder / "nginx.log") as process:
        _listening(process, plain, folder / "nginx.log")
        yield Target(f"http://127.0.0.1:{plain}", f"https://127.0.0.1:{secure}", folder / "ca.pem")


class Blackbox:
    """Asked at an even rate over kept connections, as Prometheus would ask it."""

    def __init__(self, process, port):
        self.pid, self._port = process.pid, port
        self.probes = self.failures = 0

    @contextmanager
    def probing(self, url, a_second, at_most_seconds):
        stop = threading.Event()
        asking = self._ask(url, a_second, time.monotonic() + at_most_seconds, stop)
        thread = threading.Thread(target=asyncio.run, args=[asking])
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    async def _ask(self, url, a_second, until, stop):
        lanes = 10
        request = f"GET /probe?module=check&target={url} HTTP/1.1\r\nHost: peer\r\n\r\n".encode()

        async def lane(due):
            reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
            while not stop.is_set() and due < until:
                await asyncio.sleep(due - time.monotonic())
                due += lanes / a_second
                writer.write(request)
                page = await reader.readuntil(b"\r\n0\r\n\r\n")  # it is sent in chunks
                self.probes += 1
                self.failures += b"probe_success 1" not in re.sub(rb"\r\n\w+\r\n", b"", page)
            writer.close()

        await asyncio.gather(*(lane(time.monotonic() + n / a_second) for n in range(lanes)))


@contextmanager
def blackbox(folder, target):
    port, log = free_port(), folder / "blackbox.log"
    (folder / "blackbox.yml").write_text(_BLACKBOX.format(ca=target.ca))
    command = [
        program("prometheus-blackbox-exporter", "prometheus-blackbox-exporter"),
        f"--config.file={folder / 'blackbox.yml'}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with started(command, log) as process:
        _listening(process, port, log)
        yield Blackbox(process, port)


def write_probes(
    project, count, target, *, secure=False, reuse=False, every="1m", size="2GB", drift=True
):
    """Written out one by one, which is the slowest way to load them."""
    lines = [
        f"defaults: {{every: {every}, timeout: 10s, target: site, drift: {drift}}}",
        f"retention: {{size: {size}}}",
        "targets:",
        f"  site: {{base_url: '{target.https if secure else target.http}', "
        f"reuse_connections: {str(reuse).lower()}, tls: {{ca: {target.ca}}}}}",
        "probes:",
    ]
    for number in range(count):
        lines += [
            f"  - name: probe-{number}",
            "    kind: http",
            f"    url: /items/{number}",
            """    expect: {status: 200, text: {matches: '"status":"ok"'}}""",
        ]
    project.config_path.write_text("\n".join(lines))


def cpu_seconds(pid, *, ended_children=False):
    """User and system time, of all threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11 : 15 if ended_children else 13])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid, field="VmRSS"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def sums(page, *prefixes):
    """For each prefix, the sum of the lines of a /metrics page that begin with it."""
    lines = page.splitlines()
    return [
        sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(prefix))
        for prefix in prefixes
    ]


def report(measure, value):
    print(f"{measure:<58} {value}", flush=True)
