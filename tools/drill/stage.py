"""What the drill runs on: the practice site, `watcher serve`, Prometheus and Alertmanager."""

import re
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx
import yaml

from tests.support.alertmanager import alertmanager, pages_in
from tests.support.programs import eventually, started
from tests.support.project import Project, Served
from tests.support.prometheus import RULES, prometheus
from tests.support.servers import Answer, Server, free_port, serving
from tests.support.unsteady import Unsteady
from watcher.demo.cases import TTL
from watcher.demo.config_file import write_config
from watcher.demo.webhooks import INBOX_TOKEN

EVERY = "2s"
"""For all but jobs and slow probes, so that the healthy runs take two minutes and not seven."""


@dataclass
class Stage:
    project: Project
    watcher: Served
    site: httpx.Client
    pager: Server
    deadman: Server
    config: dict
    unsteady: Unsteady
    unsteady_url: str

    def watch_unsteady(self, name):
        """Add that probe of the unsteady site, and give its coverage."""
        [probe] = [each for each in self.unsteady.probes(self.unsteady_url) if each["name"] == name]
        self.config["probes"].append(probe)
        self.config["promises"].append({"name": name, "probes": name})
        self.project.write(self.config)
        self.watcher.http.post("/-/reload").raise_for_status()
        eventually(lambda: self.watcher.metric("watcher_probe_success", probe=name))
        return next(each for each in self.project.json("coverage") if each["promise"] == name)

    def pages(self):
        return pages_in(self.pager.requests)

    def switch(self, fault, *, on):
        self.site.request("PUT" if on else "DELETE", f"/faults/{fault}").raise_for_status()

    def incidents(self, **query):
        """Newest first."""
        return self.watcher.http.get("/api/v1/incidents", params=query).raise_for_status().json()


@contextmanager
def staged(folder):
    port, project, log = free_port(), Project(folder), folder / "site.log"
    url = f"http://127.0.0.1:{port}"
    with ExitStack() as stack:
        pager, deadman = (stack.enter_context(serving(Answer())) for _ in range(2))
        hooks = {"pager": pager.url, "deadman": deadman.url, "watcher": url}
        router = stack.enter_context(alertmanager(folder / "alertmanager", **hooks))
        routed = {"rule_files": [RULES], "alertmanagers": [str(router.base_url)]}
        stack.enter_context(prometheus(folder / "prometheus", url, **routed))

        options = ["--port", 0, "--ttl", TTL, "--folder", folder, "--watcher", url]
        options += ["--webhook", f"{url}/inbox/{INBOX_TOKEN}"]
        stack.enter_context(started([sys.executable, "-m", "watcher.demo", *options], log))
        site_url = eventually(lambda: re.search(r"listening on (\S+)\n", log.read_text()), 60)[1]
        site = stack.enter_context(httpx.Client(base_url=site_url, trust_env=False, timeout=30))
        site.get("/").raise_for_status()

        config = yaml.safe_load(write_config(folder, site_url).read_text())
        for probe in config["probes"]:
            if probe["kind"] not in ("heartbeat", "chat_page", "command"):
                probe["every"] = EVERY
        watcher = stack.enter_context(project.write(config).serve(port=port))
        unsteady = Unsteady()
        unsteady_url = stack.enter_context(serving(unsteady)).url
        yield Stage(project, watcher, site, pager, deadman, config, unsteady, unsteady_url)
