"""Real Prometheus on loopback, and promtool."""

import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx
import yaml

from tests.support.programs import eventually, program, started
from tests.support.project import ROOT
from tests.support.servers import free_port

RULES = ROOT / "alerts" / "rules.yml"


def shipped_rules():
    return [
        rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
    ]


def promtool(*arguments, text="", cwd=None):
    command = [program("promtool", "prometheus"), *map(str, arguments)]
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=120, cwd=cwd)


@dataclass
class Prometheus:
    url: str
    http: httpx.Client

    def api(self, path, **params):
        """The `data` of a route under /api/v1, such as targets, rules or alerts."""
        reply = self.http.get(f"/api/v1/{path}", params=params)
        assert reply.status_code == 200, reply.text
        return reply.json()["data"]

    def query(self, expression):
        """Each series of an instant vector, as (labels, value)."""
        result = self.api("query", query=expression)["result"]
        return [(each["metric"], float(each["value"][1])) for each in result]

    def value(self, expression):
        """The value of the only series, or None if there is none."""
        found = self.query(expression)
        assert len(found) <= 1, found
        return found[0][1] if found else None


def wait_until_ready(process, http, log):
    """Prometheus and Alertmanager say it in the same way."""

    def ready():
        assert process.poll() is None, log.read_text()
        try:
            return http.get("/-/ready").is_success
        except httpx.TransportError:
            return False

    eventually(ready, 60)


def _static(urls):
    return [{"targets": [urlsplit(url).netloc for url in urls]}]


@contextmanager
def prometheus(folder, *urls, rule_files=(), alertmanagers=(), token=None):
    """It scrapes `urls` as the job `watcher`, and evaluates its rules, every second."""
    binary = program("prometheus", "prometheus")
    job = {"job_name": "watcher", "static_configs": _static(urls)}
    if token:
        job["authorization"] = {"credentials": token}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "scrape_configs": [job],
        "rule_files": [str(file) for file in rule_files],
    }
    if alertmanagers:
        config["alerting"] = {"alertmanagers": [{"static_configs": _static(alertmanagers)}]}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address, log = f"127.0.0.1:{free_port()}", folder / "prometheus.log"
    command = [
        binary,
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'tsdb'}",
        f"--web.listen-address={address}",
        # An alert that fires before Alertmanager is discovered would wait a minute.
        "--rules.alert.resend-delay=1s",
    ]
    url = f"http://{address}"
    with (
        started(command, log) as process,
        httpx.Client(base_url=url, trust_env=False, timeout=30) as http,
    ):
        wait_until_ready(process, http, log)
        yield Prometheus(url, http)
