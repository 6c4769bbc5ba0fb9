"""Programs as steps."""

import json
import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.debts import leftovers, let_a_day_pass, sweep
from tests.support.proving import Bench
from tests.support.servers import Answer
from watcher.base.templates import Unusable
from watcher.config.problems import ConfigError
from watcher.transports.command.arguments import arguments

FILES = {
    "create": {"command": ["tee", "store/{{ marker }}"], "stdin": "canary {{ marker }}\n"},
    "file": {
        "command": ["cat", "store/{{ marker }}"],
        "absent": {"is_error": True, "headers": {"exit-status": 1}},
        "env": {"LC_ALL": "C"},
    },
    "folder": {"command": ["ls", "store"]},
    "delete": {"command": ["rm", "store/{{ marker }}"]},
}


@pytest.fixture
def store(project):
    (folder := project.folder / "store").mkdir()
    (folder / "theirs").write_text("theirs")
    return lambda: [each.name for each in folder.iterdir()]


def python(code, *words):
    return [sys.executable, "-I", "-S", "-c", code, *words]


async def test_a_cycle_is_proven_and_leaves_nothing(project, store):
    await Bench(project).set(kind="cycle", steps=FILES).proven()
    assert (store(), await leftovers(project)) == (["theirs"], [])


async def test_a_leftover_is_removed_where_it_was_made(project, store):
    delete = {"command": ["sh", "-c", 'test -e open && rm "store/$0"', "{{ marker }}"]}
    probe = {"kind": "cycle", "steps": FILES | {"delete": delete}}
    run = await project.run(probe)
    assert ("cleanup_failed" in run.reasons, "exit status 1" in run.summary) == (True, True)
    (project.folder / "open").touch()
    moved = {name: step | {"cwd": "/"} for name, step in probe["steps"].items()}
    project.write({"probes": [probe | {"name": "p", "steps": moved}]})
    let_a_day_pass(project)
    await sweep(project)
    assert (store(), await leftovers(project)) == (["theirs"], [])


@pytest.mark.parametrize(
    ("command", "told", "said"),
    [
        (["no-such-program"], ("probe_error", "not_sent"), "not found on PATH"),
        (["./watcher.yaml"], ("probe_error", "not_sent"), "could not be started"),
        (python("import sys; sys.exit('oops')"), ("unclassified", "answered"), 'us 1 with "oops"'),
        (python("import os; os.kill(os.getpid(), 9)"), ("unclassified", "sent"), "signal 9"),
        (python("print('x' * 2_000_000)"), ("too_large", "sent"), "more than 1,000,000"),
    ],
)
async def test_each_ending_has_its_reason(project, command, told, said):
    run = await project.run({"command": command})
    assert ((run.reason, run.reached), said in run.summary) == (told, True), run.summary


async def test_a_program_that_hangs_times_out(project, steady):
    run = await project.run({"command": ["sleep", 60], "timeout": "200ms"})
    assert (run.reason, run.reached) == ("timeout", "sent")


async def test_it_gets_its_own_variables_and_no_others(project, monkeypatch):
    monkeypatch.setenv("OTHER_SECRET", "1")
    step = {"command": ["env"], "env": {"API_TOKEN": "abcd-1234", "OWN": "{{ marker }}"}}
    text = {"contains": "OWN={{ marker }}", "not_contains": "OTHER_SECRET"}
    finished = await project.finish(step | {"expect": {"text": text}})
    assert (finished.run.outcome, b"abcd-1234" in finished.evidence()) == ("pass", False)


async def test_a_captured_value_never_becomes_an_option(project, server, store):
    site = server(Answer(200, {"id": "-rf"}))
    steps = {"ask": {"url": site.url, "capture": {"id": "$.id"}}}
    steps |= {"remove": {"command": ["rm", "{{ id }}", "store"]}}
    run = await project.run({"kind": "flow", "steps": steps})
    assert (run.reason, "option" in run.summary, store()) == ("probe_error", True, ["theirs"])


@pytest.mark.parametrize(
    ("words", "value", "taken"),
    [
        (["{{ v }}"], "a b; $(c) 'd'", True),
        (["{{ v }}"], 5, True),
        (["{{ v }}"], -5, False),
        (["{{ v }}"], " -x", False),
        (["{{ v }}"], "", False),
        (["{{ v }}"], ["a"], False),
        (["{{ v }}.example.com"], "@8.8.8.8", False),
        (["{{ v }}.example.com"], "+tcp", False),
        (["--id={{ v }}"], "-x", True),
        (["file={{ v }}"], "@/etc/passwd", False),
        (["-{{ v }}"], "rf", False),
        (["--{{ v }}"], "force", False),
        (["store/{{ v }}"], "../x", False),
        (["store/{{ v }}"], "a/b", True),
        (["-c", "{{ v }}"], "a; b", False),
        (["-c", "rm '{{ v }}'"], "-rf", False),
        (["ssh", "host", "rm", "{{ v }}"], "a; b", False),
    ],
)
def test_which_values_are_taken(words, value, taken):
    if taken:
        assert str(value) in arguments(words, {"v": value})[-1]
    else:
        with pytest.raises(Unusable):
            arguments(words, {"v": value})


@given(st.text(alphabet="a-+@/. \n'\"\\;$=", max_size=5))
def test_a_value_that_is_taken_changes_no_script_or_document(value):
    try:
        _, script, document = arguments(["-c", "get {{ v }} x", '{"a": "{{ v }}"}'], {"v": value})
    except Unusable:
        return
    assert (shlex.split(script), json.loads(document)) == (["get", value, "x"], {"a": value})
    assert value[0] not in "-+@"


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ({"file": {"command": "cat x"}}, "write a list of words"),
        ({"file": {"command": ["{{ marker }}"]}}, "must be the name of a program"),
        ({"file": {"command": ["grpcurl", "{{ marker }}"]}}, "add `read_only: true`"),
        ({"delete": {"command": ["rm", "-r", "store"]}}, "someone else's object"),
    ],
)
async def test_what_is_refused(project, steps, said):
    with pytest.raises(ConfigError, match=said):
        await project.run({"kind": "cycle", "steps": FILES | steps})
