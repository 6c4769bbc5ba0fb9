"""Whatever a config holds, it is refused with ConfigError or gives settings that can be stored."""

import copy
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from watcher.config.load import load
from watcher.config.problems import ConfigError

GOOD = Path(__file__).with_name("everything.yaml")
DATA = yaml.safe_load(GOOD.read_text())
ODD = [None, True, 0, -1, 1.5, 10**30, "", " ", "a", "\0", "é", "~x", "$", "$[", "(", "http://["]
ODD += ["${A}", "${file:.}", "{{ n }}", "{{ id }}", [], [[]], [None], {}, {"a": None}, {"": {}}]


def places(node, at=()):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (*at, key)
            yield from places(node[key], (*at, key))


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("mutated") / "watcher.yaml"


def assert_can_be_stored(config):
    for model in [*config.probes.values(), *config.targets.values()]:
        stored = json.dumps(model.model_dump(mode="json", exclude_unset=True))
        again = type(model).model_validate(json.loads(stored))
        assert again == model
        assert json.dumps(again.model_dump(mode="json", exclude_unset=True)) == stored


def assert_loads_or_is_refused(file, content):
    file.write_bytes(content)
    try:
        config = load(file, {})
    except ConfigError as error:
        problems = error.problems
    else:
        assert_can_be_stored(config)
        return
    assert problems
    assert all(problem.place.line > 0 for problem in problems)


def test_settings_survive_being_stored():
    assert_can_be_stored(load(GOOD, {}))


@settings(max_examples=300)
@given(st.sampled_from(list(places(DATA))), st.sampled_from(ODD), st.booleans())
@pytest.mark.slow
def test_any_value_or_key_anywhere(file, place, odd, as_key):
    parent = data = copy.deepcopy(DATA)
    for key in place[:-1]:
        parent = parent[key]
    if as_key and isinstance(parent, dict):
        parent[str(odd)] = parent.pop(place[-1])
    else:
        parent[place[-1]] = odd
    assert_loads_or_is_refused(file, json.dumps(data).encode())


@given(st.integers(0, GOOD.stat().st_size), st.integers(0, 20), st.binary(max_size=3))
def test_any_bytes_anywhere(file, start, length, inserted):
    content = GOOD.read_bytes()
    assert_loads_or_is_refused(file, content[:start] + inserted + content[start + length :])
