"""probes/checkers.yaml as it is shipped, with the real monitoring plugins."""

import shutil
import socket
import socketserver
import threading
from contextlib import contextmanager

import pytest

from tests.support.programs import program
from tests.support.project import ROOT
from tests.support.servers import Answer
from watcher.config.load import load
from watcher.model.run import Trigger

PLUGINS = "/usr/lib/nagios/plugins"
UNUSED = ("GLOSSARY_URL", "TCP_HOST", "TCP_PORT", "DNS_SERVER", "DNS_NAME", "DNS_ADDRESS")


async def run_example(project, probe, folder=ROOT / "probes", **env):
    config = load(folder / "checkers.yaml", dict.fromkeys(UNUSED, "unused") | env)
    async with project.runner() as runner:
        return (await runner.run(config, config.probes[probe], Trigger.MANUAL)).run


def site_of(pages):
    def answer(seen):
        found = seen.path in pages
        return Answer(
            200 if found else 404, pages.get(seen.path, ""), {"content-type": "text/html"}
        )

    return answer


@pytest.mark.parametrize(
    ("last_page", "reason", "words"),
    [
        ("Send an email.", None, "pages read: 3"),
        ("Send an E-mail.", "expectation_failed", "/deep: 'e-mail' should be 'email'"),
        ("<a href=/gone>more</a>", "probe_error", "/gone: HTTP Error 404"),
    ],
)
async def test_the_glossary_check_reads_the_whole_site_and_no_other(
    project, server, last_page, reason, words
):
    elsewhere = server(Answer())
    home = f"<a href=about#top>About</a> <a href={elsewhere.url}/>Friends</a>"
    pages = {"/": home, "/about": "<a href=/>Home</a> <a href=deep>More</a>", "/deep": last_page}

    run = await run_example(project, "glossary", GLOSSARY_URL=server(site_of(pages)).url + "/")

    assert (run.reason, run.details["controls_run"]) == (reason, 2), run.summary
    assert words in run.summary
    assert not elsewhere.requests


async def test_a_site_with_no_text_is_not_clean(project, server):
    run = await run_example(project, "glossary", GLOSSARY_URL=server(site_of({"/": ""})).url)
    assert run.reason == "probe_error"


async def test_a_gutted_glossary_fails_its_control(project, server):
    copy = shutil.copytree(ROOT / "probes", project.folder / "probes")
    (copy / "checks/glossary.txt").write_text("zzz -> z\n")
    url = server(site_of({"/": "Please log on."})).url
    assert (await run_example(project, "glossary", copy, GLOSSARY_URL=url)).reasons == [
        "control_failed"
    ]


@pytest.mark.parametrize(("listens", "reason"), [(True, None), (False, "expectation_failed")])
async def test_check_tcp_tells_an_open_port_from_a_closed_one(project, listens, reason):
    program(f"{PLUGINS}/check_tcp", "monitoring-plugins-basic")
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        if listens:
            own.listen()
        port = str(own.getsockname()[1])
        run = await run_example(project, "tcp-port", TCP_HOST="127.0.0.1", TCP_PORT=port)
    assert (run.reason, run.outcome) == (reason, "fail" if reason else "pass"), run.summary


@contextmanager
def name_server(address):
    """Its port. Every name has this one address, or with None does not exist."""

    class Responder(socketserver.BaseRequestHandler):
        def handle(self):
            query, channel = self.request
            question = query[12 : query.index(0, 12) + 5]
            header = bytes([0x85, 0x80 if address else 0x83, 0, 1, 0, bool(address), 0, 0, 0, 0])
            record = (
                b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4" + socket.inet_aton(address) if address else b""
            )
            channel.sendto(query[:2] + header + question + record, self.client_address)

    with socketserver.UDPServer(("127.0.0.1", 0), Responder) as responder:
        thread = threading.Thread(target=responder.serve_forever, args=[0.02])
        thread.start()
        try:
            yield str(responder.server_address[1])
        finally:
            responder.shutdown()
            thread.join()


@pytest.mark.parametrize(
    ("address", "outcome"), [("192.0.2.1", "pass"), ("192.0.2.10", "fail"), (None, "fail")]
)
async def test_check_dig_notices_a_wrong_or_missing_record(project, address, outcome):
    program(f"{PLUGINS}/check_dig", "monitoring-plugins-standard")
    program("dig", "bind9-dnsutils")
    asked = {"DNS_SERVER": "127.0.0.1", "DNS_NAME": "www.example.com", "DNS_ADDRESS": "192.0.2.1"}
    with name_server(address) as port:
        run = await run_example(project, "dns-record", DNS_PORT=port, **asked)
    assert (run.outcome, run.complete) == (outcome, True), run.summary
