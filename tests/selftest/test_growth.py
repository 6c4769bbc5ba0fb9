"""A self-test's work is in proportion to its probe, and its shortcuts change no finding."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cms import STEPS, UPDATE, cycle
from tests.support.proving import Bench
from tests.support.servers import Answer
from watcher.checks.expect import Expect, examine
from watcher.checks.mutation.defect import Subject
from watcher.checks.mutation.from_expect import output_defects
from watcher.checks.mutation.json_edits import as_body
from watcher.checks.selectors import select
from watcher.kinds.cycle.excerpts import Excerpts
from watcher.model.evidence import visit_with_body
from watcher.model.verdict import Check


def many_steps(n, url):
    step = {"url": url, "expect": {"json": {"$.k0": 0}}}
    return {"kind": "flow", "steps": {f"s{i}": step for i in range(n)}}


def many_secrets(n, url):
    step = {"url": url, "expect": {"json": {"$.key": "${API_TOKEN}"}}}
    return {"kind": "flow", "steps": {f"s{i}": step for i in range(n)}}


def many_paths(n, url):
    return {"url": url, "expect": {"json": {f"$.k{i}": i for i in range(n)}}}


def many_columns(n, url):
    return {"url": url, "expect": {"json": {f"$.rows[*].k{i}": i for i in range(n)}}}


def many_absences(n, url):
    return {"url": url, "expect": {"json": {f"$.no{i}": {"exists": False} for i in range(n)}}}


def many_headers(n, url):
    return {"url": url, "expect": {"headers": {f"k{i}": str(i) for i in range(n)}}}


def many_readers(n, _):
    return cycle({f"r{i}": STEPS["read"] | {"expect": {"status": 200}} for i in range(n)})


def many_preparations(n, _):
    return cycle(setup={f"s{i}": {"url": "/things"} for i in range(n)})


@pytest.mark.parametrize(
    "probe",
    [
        *(many_steps, many_secrets, many_paths, many_columns, many_absences, many_headers),
        *(many_readers, many_preparations),
    ],
)
async def test_three_times_the_probe_takes_three_times_the_checks(
    project, server, cms, monkeypatch, probe
):
    row, project.env = {f"k{i}": i for i in range(24)}, {"API_TOKEN": "very-hush-hush"}
    body = row | {"rows": [row], "key": "very-hush-hush"}
    url = server(Answer(200, body, {name: str(value) for name, value in row.items()})).url
    made, counts, make = [], [], Check.__init__
    monkeypatch.setattr(Check, "__init__", lambda *a, **k: made.append(make(*a, **k)))
    for size in (8, 24):
        bench = Bench(project).set({"targets": cms.targets}, **probe(size, url))
        await bench.run()
        made.clear()
        assert bench.selftest().result == "proven"
        counts.append(len(made))
    assert 0 < counts[1] <= 3.3 * counts[0]


KEYS = st.sampled_from(["a", "b"])
DOCUMENTS = st.recursive(
    st.integers(0, 2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=12,
)
SEGMENTS = [".a", ".b", "[0]", "[1]", "[-1]", "[*]", "[1:]", "..a", "['a',0]", "[?@.a]", "[?$.b]"]
PATHS = st.lists(st.sampled_from(SEGMENTS), max_size=3).map(lambda parts: "$" + "".join(parts))


@settings(max_examples=200)
@given(st.fixed_dictionaries({"a": DOCUMENTS, "b": DOCUMENTS}), st.lists(PATHS, min_size=5))
def test_no_path_that_is_left_out_would_notice_the_defect(document, paths):
    def met_by(nodes):
        return {"one_of": nodes, "count": len(nodes)} if nodes else {"exists": False}

    stated = {path: met_by([node for _, node in select(path, document, {})]) for path in paths}
    expect, visit = Expect(json=stated), visit_with_body("", as_body(document))

    def failed(by, damaged):
        return [each.check.name for each in examine(by, damaged) if each.fault]

    assert not failed(expect, visit)
    for defect in output_defects(Subject(expect, visit, lambda new: new, probe=expect)):
        assert failed(defect.probe, defect.evidence) == failed(expect, defect.evidence)


@pytest.mark.parametrize("write_reply_reports_an_error", [False, True])
async def test_excerpts_of_a_cycle_give_the_findings_of_the_whole(
    project, cms, monkeypatch, write_reply_reports_an_error
):
    def twist(seen, answer):
        reply = answer()
        odd = write_reply_reports_an_error and seen.method in ("PATCH", "DELETE")
        return Answer(200, {"error": "index not updated"}) if odd else reply

    cms.twist = twist
    steps = {
        "update": UPDATE,
        "read": {"expect": {"json": {"$.id": {"min": 1}, "$.title": {"contains": "canary"}}}},
        "origin": STEPS["read"] | {"source": True},
        "titles": STEPS["list"] | {"shows": "marker"},
        "lenient": STEPS["read"] | {"absent": {"status": [404, 500]}},
        "private": {"url": "/things/1", "shows": "never"},
        "blind": {"url": "/things/2", "shows": "never", "present": {"json": {"$.id": 0}}},
    }
    ends = {part: {"look": {"url": "/things"}} for part in ("setup", "teardown")}
    bench = Bench(project).set({"targets": cms.targets}, **cycle(steps, **ends))
    assert (await bench.run()).outcome == "pass"
    from_excerpts = bench.selftest()
    monkeypatch.setattr(Excerpts, "around", lambda self, _: (self._probe, self._evidence))
    assert len(from_excerpts.trials) > 50
    assert replace(bench.selftest(), at=from_excerpts.at) == from_excerpts


async def test_a_write_s_check_of_a_secret_is_a_gap(project, cms):
    project.env = {"API_TOKEN": "very-hush-hush"}
    create = {"json": {"title": "{{ marker }}", "key": "${API_TOKEN}"}}
    create["expect"] = {"json": {"$.key": "${API_TOKEN}"}}
    bench = Bench(project).set({"targets": cms.targets}, **cycle({"create": create}))
    await bench.run()
    test = bench.selftest()
    assert test.result == "proven"
    assert "create: $.key reads what was removed as a secret, so it was not tried" in test.gaps
