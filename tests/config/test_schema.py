"""The JSON Schema that editors use."""

import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from tests.support.project import ROOT
from watcher.config.schema import json_schema

GOOD = Path(__file__).with_name("everything.yaml")


@pytest.fixture(scope="module")
def validator():
    return Draft202012Validator(json_schema())


def test_the_command_prints_a_valid_schema(project):
    schema = json.loads(project.cli("schema").stdout)
    Draft202012Validator.check_schema(schema)
    assert "probes" in schema["properties"]


@pytest.mark.parametrize("file", [GOOD, ROOT / "watcher/demo/watcher.yaml"], ids=lambda f: f.name)
def test_good_configs_fit(validator, file):
    assert [e.message for e in validator.iter_errors(yaml.safe_load(file.read_text()))] == []


@pytest.mark.parametrize(
    "place",
    [
        (),
        ("defaults",),
        ("retention",),
        ("targets", "cms", "auth"),
        ("probes", 0),
        ("probes", 0, "expect"),
        ("probes", 0, "expect", "text"),
        ("probes", 1, "steps", "make"),
        ("probes", 2, "stale"),
    ],
)
def test_an_unknown_key_does_not_fit(validator, place):
    node = config = yaml.safe_load(GOOD.read_text())
    for key in place:
        node = node[key]
    node["surprise"] = 1
    assert not validator.is_valid(config)
