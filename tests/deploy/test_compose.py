"""What can be said of the Compose file and the Dockerfile without a Docker engine."""

import re
import tomllib

import pytest
import yaml

from tests.support.alertmanager import ROUTING, amtool
from tests.support.project import ROOT
from tests.support.prometheus import promtool

FOLDER = ROOT / "deploy"
COMPOSE = yaml.safe_load((FOLDER / "compose.yaml").read_text())
SERVICES = COMPOSE["services"]


def mounts(service):
    """The checkout's files, by their path in the container."""
    pairs = (volume.split(":")[:2] for volume in SERVICES[service]["volumes"])
    return {inside: FOLDER / outside for outside, inside in pairs if outside.startswith(".")}


def as_mounted(service, folder):
    """The file that the service is told to read, with the paths that it would find there."""
    paths = mounts(service)
    for secret in SERVICES[service]["secrets"]:
        paths[f"/run/secrets/{secret}"] = folder / secret
        (folder / secret).write_text("a-token")
    options = dict(each.split("=") for each in SERVICES[service]["command"])
    text = paths[options["--config.file"]].read_text()
    config = folder / "config.yml"
    config.write_text(re.sub(r"/(etc|run)/[\w./-]+", lambda path: str(paths[path[0]]), text))
    return config


def test_promtool_accepts_the_config_and_finds_the_rules(tmp_path):
    result = promtool("check", "config", as_mounted("prometheus", tmp_path))

    assert result.returncode == 0, result.stdout + result.stderr
    assert "1 rule files found" in result.stdout


def test_amtool_accepts_the_config(tmp_path):
    result = amtool("check-config", as_mounted("alertmanager", tmp_path))

    assert result.returncode == 0, result.stdout + result.stderr


def test_the_routing_is_the_tested_one_but_for_the_watchers_address_and_token():
    ours = yaml.safe_load((FOLDER / "alertmanager.yml").read_text())
    hooks = [hook for each in ours["receivers"] for hook in each.get("webhook_configs", [])]
    (stamping,) = [hook for hook in hooks if "//watcher:" in hook["url"]]

    assert stamping.pop("http_config")["authorization"]["credentials_file"]
    stamping["url"] = stamping["url"].replace("//watcher:", "//127.0.0.1:")
    assert ours == yaml.safe_load(ROUTING.read_text())


@pytest.mark.parametrize("service", SERVICES)
def test_a_service_is_published_on_loopback_only(service):
    assert {port.split(":")[0] for port in SERVICES[service]["ports"]} == {"127.0.0.1"}


def test_the_services_name_each_other_by_their_ports():
    ports = {(name, each["ports"][0].split(":")[-1]) for name, each in SERVICES.items()}
    texts = "".join(file.read_text() for file in FOLDER.glob("*.yml"))
    texts += (FOLDER / "grafana/datasource.yml").read_text()

    assert set(re.findall(r"\b([a-z]+):(\d{4})\b", texts)) == ports - {("grafana", "3000")}


def test_the_token_has_no_default():
    assert SERVICES["watcher"]["environment"]["WATCHER_TOKEN"].startswith("${WATCHER_TOKEN:?")


def test_the_values_of_the_env_file_are_handed_over_unchanged():
    assert [file["format"] for file in SERVICES["watcher"]["env_file"]] == ["raw"]


def test_grafana_is_given_the_dashboards():
    paths = mounts("grafana")
    provisioning = paths["/etc/grafana/provisioning/dashboards/watcher.yml"]
    (provider,) = yaml.safe_load(provisioning.read_text())["providers"]

    assert all(path.exists() for path in paths.values())
    assert paths[provider["options"]["path"]].samefile(ROOT / "dashboards")


def test_the_build_is_given_what_the_wheel_needs_and_nothing_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {"pyproject.toml", "requirements.lock", project["project"]["readme"]}
    lines = (ROOT / ".dockerignore").read_text().splitlines()

    assert "*" in lines
    allowed = {line[1:] for line in lines if line.startswith("!")}
    assert allowed == {*needed, *wheel["packages"], *wheel["force-include"]}
