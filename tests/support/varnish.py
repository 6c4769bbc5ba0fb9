"""Real Varnish on loopback, with its built-in rules and no purge, and the log that it writes."""

import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.programs import eventually, program, started
from tests.support.servers import free_port

_VCL = """vcl 4.1;
backend origin {{ .host = "127.0.0.1"; .port = "{port}"; }}
sub vcl_backend_response {{
  set beresp.ttl = {ttl};
  set beresp.grace = {grace};
}}
"""
_LINE = "%{VSL:Timestamp:Process[1]}x %m %U%q %s %{Varnish:handling}x"


@dataclass(frozen=True)
class Logged:
    at: float
    method: str
    target: str
    status: int
    handling: str


@dataclass(frozen=True)
class Varnish:
    folder: Path
    url: str

    def log(self):
        command = [program("varnishncsa", "varnish"), "-d", "-n", self.folder / "work", "-F", _LINE]
        text = subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=30
        ).stdout
        rows = map(str.split, text.splitlines())
        found = (Logged(float(at), verb, url, int(code), how) for at, verb, url, code, how in rows)
        return sorted(found, key=lambda line: line.at)


@contextmanager
def varnish(folder, origin_port, *, ttl, grace):
    folder.mkdir()
    port, log = free_port(), folder / "varnishd.log"
    (folder / "site.vcl").write_text(_VCL.format(port=origin_port, ttl=ttl, grace=grace))
    command = [program("varnishd", "varnish"), "-F", "-j", "none", "-n", folder / "work"]
    command += ["-a", f"127.0.0.1:{port}", "-T", "none", "-f", folder / "site.vcl"]
    command += ["-s", "malloc,32m", "-p", "thread_pool_min=10", "-p", "vsl_space=4m"]
    with started(command, log) as process:

        def listening():
            assert process.poll() is None, log.read_text()
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        eventually(listening, 60)
        yield Varnish(folder, f"http://127.0.0.1:{port}")
