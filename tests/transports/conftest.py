"""Fixtures for tests of how requests are sent."""

import socket

import pytest

from tests.support.wire import Authority


@pytest.fixture(autouse=True)
def resolver(monkeypatch):
    """Names under .test are loopback, and no other exists: nothing is really looked up."""
    real = socket.getaddrinfo

    def resolve(host, *arguments, **options):
        name = host.decode() if isinstance(host, bytes) else host
        if name.startswith("127."):
            return real(name, *arguments, **options)
        if not name.rstrip(".").endswith(".test"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def ask(project):
    """Run one probe on a target at `url`. A flow if it has `steps`."""

    async def run(url, target=None, **probe):
        usual = {"kind": "flow"} if "steps" in probe else {"url": probe.pop("path", "/")}
        targets = {"t": {"base_url": url} | (target or {})}
        return await project.run({"target": "t"} | usual | probe, targets=targets)

    return run
