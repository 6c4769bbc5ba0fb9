"""Good configs: files and folders, defaults, matrix and YAML's own means of reuse."""

import pytest

from watcher.config.load import load
from watcher.config.problems import ConfigError

HOME = "kind: http, url: 'http://127.0.0.1/'"


def folder_of(folder, **files):
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text)
    return folder


def test_a_folder_is_one_config_of_its_visible_yaml_files(tmp_path):
    (tmp_path / "old.yaml").mkdir()
    folder_of(
        tmp_path,
        a_yaml="probes: [{name: a, kind: http, target: t, url: /}]\n"
        "classify: [{reason: rate_limited, when: {status: 451}}]",
        b_YML="defaults: {every: 2m}\ntargets: {t: {base_url: 'http://127.0.0.1'}}\n---\n"
        f"probes: [{{name: b, {HOME}}}]\nclassify: [{{reason: timeout, when: {{status: 524}}}}]",
        empty_yaml="# nothing yet",
        _hidden_yaml="[",
        notes_txt="[",
    )
    config = load(tmp_path, {})
    assert {name: probe.every for name, probe in config.probes.items()} == {"a": 120, "b": 120}
    assert [rule.reason for rule in config.shared.classify] == ["rate_limited", "timeout"]


def test_what_two_files_both_define_is_refused_with_both_places(tmp_path):
    text = "defaults: {every: %s}\ntargets: {t: %s}\nretention: 7d\nprobes: [{name: a, %s}]"
    one, other = text % ("1m", {}, HOME), text % ("2m", {"http2": True}, HOME)
    with pytest.raises(ConfigError) as caught:
        load(folder_of(tmp_path, a_yaml=one, b_yaml=other), {})
    assert len(caught.value.problems) == 4
    for line, problem in enumerate(caught.value.problems, 1):
        assert str(problem.place).endswith(f"b.yaml:{line}")
        assert f"a.yaml:{line}" in problem.message


@pytest.mark.parametrize(("name", "words"), [("gone.yaml", "no such file"), ("", "holds no .yaml")])
def test_a_missing_config_points_to_init(tmp_path, name, words):
    with pytest.raises(ConfigError, match=f"{words}.*watcher init"):
        load(tmp_path / name, {})


def test_a_default_reads_its_file_beside_the_config_and_only_once(project):
    (project.folder / "team").write_text("${NOT_A_VARIABLE}\n")
    project.write(f"""
        defaults: {{every: 1m, labels: {{team: "${{file:team}}"}}}}
        probes: [{{name: a, {HOME}}}]""")
    assert project.load().probes["a"].labels == {"team": "${NOT_A_VARIABLE}"}


def test_a_probe_overrides_defaults_and_adds_to_their_labels(project):
    probes = (
        project.write(f"""
        defaults: {{every: 5m, timeout: 3s, labels: {{team: web, tier: 1}}}}
        probes:
          - {{name: a, {HOME}}}
          - {{name: b, {HOME}, cron: '@daily', timeout: 9, labels: {{tier: 2}}}}
    """)
        .load()
        .probes
    )
    a, b = probes.values()
    assert (a.every, a.timeout, a.labels) == (300, 3, {"team": "web", "tier": "1"})
    assert (b.every, b.timeout, b.labels) == (None, 9, {"team": "web", "tier": "2"})


def test_a_matrix_fills_every_string_and_leaves_run_time_names(project):
    project.env = {"URL_en": "http://127.0.0.1:1", "URL_fr": "http://127.0.0.1:2"}
    probes = (
        project.write("""
        targets: {en: {}, fr: {}}
        probes:
          - name: "{{ blog }}-{{ v }}"
            matrix: {blog: [en, fr], v: [1.10, 2]}
            kind: http
            every: 1m
            target: "{{ blog }}"
            url: "${URL_{{ blog }}}/{{ marker }}"
            expect: {json: {"$.{{ blog }}": "{{ v }}"}}
    """)
        .load()
        .probes
    )
    assert list(probes) == ["en-1.10", "en-2", "fr-1.10", "fr-2"]
    last = probes["fr-2"]
    assert (last.target, last.url) == ("fr", "http://127.0.0.1:2/{{ marker }}")
    assert last.expect.json_["$.fr"].equals == 2


def test_one_long_matrix_list_is_within_the_limits(project):
    probe = {"name": "p{{ n }}", "kind": "http", "url": "http://127.0.0.1/"}
    project.write({"probes": [probe | {"matrix": {"n": list(range(3000))}}]})
    assert len(project.load().probes) == 3000


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later(project):
    probe = (
        project.write("""
        x-fast: &fast {every: 10s, timeout: 1s}
        x-unused: "${NOT_SET}"
        x-plain: &plain {kind: http, every: 1h, url: "http://127.0.0.1/"}
        probes: [{timeout: 2s, <<: [*fast, *plain], name: a}]
    """)
        .load()
        .probes["a"]
    )
    assert (probe.every, probe.timeout) == (10, 2)


def test_words_and_numbers_stay_as_they_were_written(project):
    probe = (
        project.write(f"""
        probes:
          - {{name: 007, {HOME}, every: 1m, method: post, query: {{v: 1.10}},
             json: [no, 010, 1:30, 2026-01-01, true, 9007199254740993]}}
    """)
        .load()
        .probes["007"]
    )
    assert probe.json_ == ["no", "010", "1:30", "2026-01-01", True, 9007199254740993]
    assert (probe.method, probe.query) == ("POST", {"v": ["1.10"]})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_load(project, encoding):
    text = f"probes:\r\n- {{name: a, {HOME}, every: 1m, description: café}}\r\n"
    project.config_path.write_bytes(text.encode(encoding))
    assert project.load().probes["a"].description == "café"


def test_names_that_differ_in_punctuation_are_distinct(project):
    project.write(
        f"defaults: {{every: 1m}}\nprobes: [{{name: a.b, {HOME}}}, {{name: a-b, {HOME}}}]"
    )
    assert list(project.load().probes) == ["a.b", "a-b"]


@pytest.mark.parametrize(
    ("written", "kept"),
    [("7d", (604800, 2 * 10**9)), ("{size: 1.001kB}", (35 * 86400, 1001))],
)
def test_retention_is_an_age_or_a_mapping(project, written, kept):
    project.write(f"retention: {written}\nprobes: [{{name: a, every: 1m, {HOME}}}]")
    retention = project.load().shared.retention
    assert (retention.age, retention.size) == kept


ROWS = """
probes:
  - name: "{{ row.name }}-{{ site }}"
    matrix:
      row:
        - {name: posts, path: /wp/posts, expect: {status: 200}}
        - {name: tags, path: "/tags/{{ marker }}", expect: {status: 404}}
      site: [en, fr]
    kind: http
    every: 1m
    url: http://127.0.0.1{{ row.path }}
    expect: "{{ row.expect }}"
"""


def test_the_fields_of_a_row_go_together(project):
    probes = project.write(ROWS).load().probes
    assert list(probes) == ["posts-en", "posts-fr", "tags-en", "tags-fr"]
    assert probes["tags-fr"].url == "http://127.0.0.1/tags/{{ marker }}"
    assert probes["tags-fr"].expect != probes["posts-fr"].expect


def test_a_row_that_lacks_a_field_is_named_by_its_line(refused):
    [line] = refused(ROWS.replace("path: /wp/posts, ", ""))
    assert line.startswith("watcher.yaml:6: ")
    assert line.endswith("has no path for {{ row.path }}; add it to this row")
    [line] = refused(ROWS.replace("row.path", "row.pth"))
    assert line.endswith("did you mean 'path'?")
