"""The YAML tree, variables and templates, against PyYAML and against how they were built."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.depth import documents, examples, soup
from watcher.base.templates import Unusable, fill, names_in, render, render_json, render_url
from watcher.config.problems import ConfigError
from watcher.config.variables import Variables
from watcher.config.yaml_reader import YamlReader, expanded_size

WORDS = soup(*"ab :#-'\"\\\n\t{}[]&*!|>%é😀\x85", "null", "true", "<<", "12", most=4)
DATA = documents(st.none() | st.booleans() | st.integers() | WORDS, WORDS)
YAML_SOUP = soup(
    *("a", "b: ", "- ", "? ", ": ", "\n", "\n  ", "[", "]", "{", "}", ", ", "'", '"', "|", "\t"),
    *("&x ", "*x ", "<<: ", "!!str ", "! ", "!%ff ", "!%ed%a0%80 ", "!%c0%80 ", "\n---\n"),
    *('"\\ud800"', '"\\UFFFFFFFF"', "%YAML 9.9\n", "%TAG ! %c0%80\n---\n", "\ufeff", "\0", "1e99"),
)
BRACES = soup("{{", "}}", "{", "}", " ", "a", "b", ".", "|", "'{{'", "{{ a }}", "{{b}}", "\n")


def tree(content):
    problems = []
    reader = YamlReader(problems)
    return reader.read(Path("w.yaml"), content), problems, reader.size


@examples(40)
@given(DATA, st.booleans(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_what_pyyaml_writes_is_read_back_with_its_aliases(data, flow, encoding):
    data = {"first": data, "again": [data, data]}
    text = yaml.safe_dump(data, default_flow_style=flow, sort_keys=False)
    [found], problems, size = tree(text.encode(encoding))
    assert (json.dumps(found), problems) == (json.dumps(data), [])
    assert size >= expanded_size(data)


@examples(30)
@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(0, 9)), min_size=2, max_size=4))
def test_merge_keys_give_what_pyyaml_gives(maps):
    own, *sources = maps
    lines = [f"s{n}: &s{n} {json.dumps(each)}" for n, each in enumerate(sources)]
    lines += ["m:", *(f"  {key}: {value}" for key, value in own.items())]
    lines += [f"  <<: [{', '.join(f'*s{n}' for n in range(len(sources)))}]"]
    text = "\n".join(lines)
    assert tree(text.encode())[:2] == ([yaml.safe_load(text)], [])


@examples(150)
@example("!%ed%a0%80 a", "utf-8")
@given(YAML_SOUP, st.sampled_from(["utf-8", "utf-16"]))
def test_any_text_is_data_that_can_be_stored_or_an_error_with_a_place(text, encoding):
    try:
        told = json.dumps(tree(text.encode(encoding))[0], ensure_ascii=False, allow_nan=False)
    except ConfigError as error:
        told = str(error)
    assert told.encode().startswith((b"[", b"w.yaml:"))


PARTS = {
    "${A}": "${B}",
    "${B:-x}": "b",
    "${EMPTY:-x y}": "x y",
    "${EMPTY}": "",
    "${GONE:-}": "",
    "$${A}": "${A}",
    "$A": "$A",
    "${1}": "${1}",
    "${file:f}": "${A}",
    "é}": "é}",
}


def resolved(text, folder, key="body"):
    unset = []
    variables = Variables({"A": "${B}", "B": "b", "EMPTY": ""})
    return variables.resolve({key: text}, folder, unset)[key], unset


@examples(40)
@given(st.lists(st.sampled_from(list(PARTS))))
def test_each_variable_is_replaced_once_whatever_stands_beside_it(tmp_path, parts):
    (tmp_path / "f").write_text("${A}\r\n")
    assert resolved("".join(parts), tmp_path) == ("".join(map(PARTS.get, parts)), [])


@examples(100)
@given(
    soup("${", "$", "}", "B", "GONE", ":-", "file:", "\0", "~x", "/", "://", "@", "?q=", "x" * 300),
    st.sampled_from(["body", "url"]),
)
def test_a_variable_that_cannot_be_resolved_is_reported_and_never_raises(tmp_path, text, key):
    for whole in (text, f"${{file:x{text}}}"):
        found, unset = resolved(whole, tmp_path, key)
        assert found == whole or "${" in whole
        assert all(place == (key,) and "; " in message for place, message in unset)
    assert unset


def test_what_variables_insert_counts_toward_the_size_of_a_config(project):
    project.env = {"PAGE": "x" * 10**6}
    probe = {"name": "p", "kind": "http", "method": "POST", "url": "http://127.0.0.1/"}
    assert project.write({"probes": [probe | {"body": "${PAGE}"}]}).load().probes
    with pytest.raises(ConfigError, match="limit of 100 MB, once expanded with its variables"):
        project.write({"probes": [probe | {"body": "${PAGE}" * 101}]}).load()


@pytest.mark.parametrize(("key", "advice"), [("name", "200"), ("timeout", "write it like 500ms")])
@pytest.mark.parametrize("piece", ["n", "'", "'\""])
def test_a_long_value_leaves_room_for_the_advice(project, key, advice, piece):
    probe = {"name": "p", "kind": "http", "url": "http://127.0.0.1/", key: piece * 1000}
    with pytest.raises(ConfigError, match=advice):
        project.write({"probes": [probe]}).load()


@examples(80)
@given(BRACES)
def test_a_template_renders_exactly_when_the_names_found_at_load_have_values(text):
    values = {"a": "1", "b": "2"}
    for renderer in (render, render_json, lambda *given: render_url(*given, ())):
        try:
            found = renderer(text, values)
        except Unusable:
            found = None
        assert (found is not None) == (set(names_in(text)) <= values.keys())


@examples(60)
@given(BRACES)
def test_filling_some_names_at_load_changes_nothing_that_is_sent(text):
    values = dict.fromkeys(names_in(text), "2") | {"a": "1"}
    assert render(fill(text, {"a": "1"}), values) == render(text, values)
